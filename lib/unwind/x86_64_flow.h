/* Finds the frame of x86-64 code that has no unwind table, by following its instructions. */
#pragma once

#include "unwind/arch.h"

/* See arch.trace_frame. */
bool x86_64_trace_frame(struct object *object, uint64_t address, bool after_call,
			struct traced_frame *frame);
