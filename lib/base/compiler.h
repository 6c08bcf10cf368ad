/* The few GNU C extensions that the whole tree relies on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define BIT(n) (UINT64_C(1) << (n))

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF(format_at) __attribute__((format(printf, (format_at), (format_at) + 1)))

/* Call release(&variable) when the variable leaves its scope. Initialise at the declaration. */
#define AUTO(release) __attribute__((cleanup(release)))

/* The same for a pointer: call release(pointer). Needs DEFINE_AUTO_PTR beside release. */
#define AUTO_PTR(release) AUTO(release##_at)
#define DEFINE_AUTO_PTR(release, type)                 \
	static inline void release##_at(type **holder) \
	{                                              \
		if (*holder)                           \
			release(*holder);              \
	}

/* Hand over an owned pointer, leaving NULL behind. */
#define TAKE(pointer)                               \
	({                                          \
		typeof(pointer) taken_ = (pointer); \
		(pointer) = NULL;                   \
		taken_;                             \
	})

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
