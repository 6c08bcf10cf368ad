/*
 * Who allocates, and who leaks. The hooks of preload/heap sample a program's blocks, and send them
 * with its registers and stack:
 *
 *   inbox (rings, in order of time) -> follow -> callers (unwind) -> ledger (sums) -> profile
 */
#pragma once

#include "capture/source.h"

enum { HEAP_DEFAULT_INTERVAL = 256 * KIB, HEAP_LONGEST_INTERVAL = 1024 * MIB };

/* `interval` is the mean number of bytes between samples; 1 takes every block. The last call holds.
 */
void heap_add_source(source_vec *sources, uint32_t interval);
