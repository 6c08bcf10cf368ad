/*
 * How much stack to copy with each sample. A sample takes the full size of its copy in the ring,
 * however little of it the kernel fills, so a recorder that falls behind asks for less.
 */
#pragma once

#include "base/compiler.h"

/* A step is an index into the list of sizes, which falls. */
struct pace {
	uint32_t first_step;
	uint32_t last_step;
	uint32_t step;
	bool is_fast;
	uint64_t shallow_since;
	uint64_t pressed_until; /* no larger copies before this; 0 if there never was a need */
	uint64_t calm_needed;	/* doubles at each change of mind, so that they become rare */
};

/* In bytes. */
uint32_t pace_copy_size(uint32_t step);

/* The ring for one CPU that would suit `rate` samples a second. */
size_t pace_ring_size(uint64_t rate, bool copies_stacks);

struct pace pace_begin(uint64_t rate, bool copies_stacks, size_t ring_size, size_t cpus);

/* Keep to one size: the largest, or the next. */
void pace_fix(struct pace *pace, bool next);

/*
 * After each drain. `fill` is that of the fullest ring; `needed` is the deepest stack of the drain
 * in bytes, or SIZE_MAX if one did not fit.
 */
void pace_adapt(struct pace *pace, double fill, size_t needed, uint64_t now);
