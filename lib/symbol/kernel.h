/* Names for kernel addresses, from /proc/kallsyms. */
#pragma once

#include "base/vec.h"

/*
 * The function that holds each of the sorted addresses, or NULL where the kernel does not say.
 * The array and the names live in the arena.
 */
const char **kernel_names(const u64_vec *addresses, struct arena *arena);
