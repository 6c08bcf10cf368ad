/* Whose code it is: the user's, the language's or the system's. Judged by paths and names. */
#pragma once

#include "profile/profile.h"

/* A source file of the C, C++, Rust or Go standard library, or another installed header. */
bool is_standard_file(const char *path);

/* By module, to be freed: whether the distribution or a toolchain installed it. */
bool *find_system_modules(const struct profile *profile);

/* Code that may stand between a thread's entry point and the user's first function. */
bool is_runtime_function(const struct profile *profile, const struct function *function);
