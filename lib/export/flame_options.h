/* How a flame graph is drawn. All zeros are the defaults. */
#pragma once

#include "base/compiler.h"

enum flame_colors { COLORS_ORIGIN, COLORS_HOT, COLORS_COOL, COLORS_MEMORY, COLORS_MODULE };

struct flame_options {
	const char *title;
	const char *subtitle;
	uint64_t width;	  /* pixels */
	double min_width; /* pixels; narrower frames are left out */
	enum flame_colors colors;
	bool icicle;   /* the root at the top */
	bool reversed; /* stacks merged from their innermost frame */
};
