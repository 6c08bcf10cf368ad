/* Copies lines of source into the profile, so that it reads the same after the files change. */
#pragma once

#include "object/debug_search.h"
#include "profile/profile.h"

struct wanted_line {
	uint32_t file;
	uint32_t line;
	uint32_t module;  /* whose build the file should be no newer than */
	bool is_standard; /* and so in none of the user's folders, whatever its name */
};

typedef VEC(struct wanted_line) wanted_vec;

/* Sorts `wanted`. Lines of files that cannot be read are left out. */
void source_attach(struct profile *profile, const struct debug_search *search, wanted_vec *wanted);
