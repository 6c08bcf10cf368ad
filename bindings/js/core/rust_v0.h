/* Rust's newer mangling. libiberty, which knows it, is not to be had for WebAssembly. */
#pragma once

#include "base/buffer.h"

/* Append the path, without hashes. On false, `out` may hold a part of it. */
bool rust_demangle_v0(const char *symbol, buffer *out);
