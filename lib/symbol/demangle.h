/* From the names that linkers see to names for people. */
#pragma once

#include "base/buffer.h"

/*
 * Append the demangled name, with its parameters, to `full`, and a name for reading to `brief`.
 * Neither has a hash, a symbol version, or the suffix of a compiler's clone.
 */
void demangle(const char *symbol, buffer *full, buffer *brief);

/* Append a demangled C++ or Rust name without parameter lists, and with generics cut down. */
void shorten(const char *name, buffer *out);
