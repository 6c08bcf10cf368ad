/* A module that counts its own fuel under any WASI runtime, and writes it to FUEL_PATH. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "fuel/runtime/space.h"

struct standalone_options {
	const char *path;
	bool keeps_path;	/* as the program's first argument, whichever file it is run from */
	const char *invoke;	/* an export for a new `_start` to call, or NULL */
	char *const *arguments; /* of that; ends with NULL */
};

/* Append the rewritten module. */
MUST_CHECK struct error *fuel_standalone(struct cursor bytes,
					 const struct standalone_options *options, buffer *out);

/* The same, reading the file. */
MUST_CHECK struct error *fuel_standalone_file(const struct standalone_options *options,
					      buffer *out);
