/* A function that can fail returns NULL or an error, which the caller then owns. */
#pragma once

#include "base/compiler.h"

struct error {
	int code;      /* the nearest errno */
	char *message; /* what failed and why */
	char *fix;     /* what the user can do about it, or NULL */
};

MUST_CHECK __attribute__((returns_nonnull)) struct error *error_with_fix(int code, const char *fix,
									 const char *format, ...)
	PRINTF(3);
#define error_new(code, ...) error_with_fix((code), NULL, __VA_ARGS__)

/* For a failed system call: appends the text of errno, and the usual fix if there is one. */
MUST_CHECK __attribute__((returns_nonnull)) struct error *error_from_errno(const char *format, ...)
	PRINTF(1);

/* Replace the fix. Returns its argument. */
__attribute__((returns_nonnull)) struct error *error_suggest(struct error *error,
							     const char *format, ...) PRINTF(2);

void error_free(struct error *error);
DEFINE_AUTO_PTR(error_free, struct error)

/* For a failure that needs no explaining: frees the error and says whether there was one. */
bool error_ignore(struct error *error);

#define TRY(call)                               \
	do {                                    \
		struct error *failed_ = (call); \
		if (failed_)                    \
			return failed_;         \
	} while (0)
