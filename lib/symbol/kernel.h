/* Names for kernel addresses. */
#pragma once

#include "task/binaries.h"

/*
 * The function that holds each of the sorted addresses, or NULL where the kernel does not say.
 * The array and the names live in the arena.
 */
const char **kernel_names(const struct binaries *binaries, const u64_vec *addresses,
			  struct arena *arena);
