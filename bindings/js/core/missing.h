/* What lib/ uses of glibc, and wasi-libc lacks. Every file of the core is given it first. */
#pragma once

#include <stddef.h>

void qsort_r(void *items, size_t count, size_t size,
	     int (*compare)(const void *, const void *, void *), void *context);
