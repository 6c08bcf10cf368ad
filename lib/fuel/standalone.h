/* A module that counts its own fuel under any WASI runtime, and writes it to FUEL_PATH. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "fuel/runtime/space.h"

/*
 * Append the rewritten module. With `keeps_path`, the program's first argument is that path,
 * whichever file it is run from.
 */
MUST_CHECK struct error *fuel_standalone(struct cursor bytes, const char *path, bool keeps_path,
					 buffer *out);

/* The same, reading the file. */
MUST_CHECK struct error *fuel_standalone_file(const char *path, bool keeps_path, buffer *out);
