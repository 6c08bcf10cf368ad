/* Independent jobs spread over the cores. */
#pragma once

#include "base/compiler.h"

struct parallel_work {
	size_t jobs;
	void *context;
	void (*run)(void *context, size_t job); /* on any thread, lowest job first */
	void (*tick)(void *context);		/* on the calling thread, ten times a second */
};

/* Returns when every job is done. */
void parallel_run(const struct parallel_work *work);
