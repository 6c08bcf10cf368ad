/* Whose code it is: the user's, the language's or the system's. Judged by paths and names. */
#pragma once

#include "profile/profile.h"

/* A source file of the C, C++, Rust or Go standard library, or another installed header. */
bool is_standard_file(const char *path);

/* Installed by the distribution or a toolchain, so not the user's to rebuild. */
bool is_system_module(const struct profile *profile, uint32_t module);

/* Code that may stand between a thread's entry point and the user's first function. */
bool is_runtime_function(const struct profile *profile, const struct function *function);
