/* Cost by line of source. */
#pragma once

#include "analyze/view.h"

struct hot_spot {
	struct weight self;
	const struct location *location; /* its line is 0 for code that belongs to no one line */
	uint32_t text;			 /* 0 if the profile does not hold the line */
};

typedef VEC(struct hot_spot) spot_vec;

/*
 * Costliest first. Standard-library code that was compiled into a binary, inlined or not, is
 * charged to the line of that binary's own code that called it.
 */
void find_hot_spots(const struct view *view, spot_vec *spots);
