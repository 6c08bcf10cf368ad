/* Rust's two ways of mangling. libiberty, which knows them, is not to be had for WebAssembly. */
#pragma once

#include "base/buffer.h"

/* Append the path, without hashes. On false, `out` may hold a part of it. */
bool rust_demangle_legacy(const char *symbol, buffer *out);
bool rust_demangle_v0(const char *symbol, buffer *out);
