/* Independent jobs spread over the cores. */
#pragma once

#include "base/compiler.h"

struct parallel_work {
	size_t jobs;
	void *context;
	void (*run)(void *context, size_t job); /* on any thread, lowest job first */
	void (*tick)(void *context); /* on the calling thread, ten times a second; may be NULL */
};

/*
 * Returns when every job is done. A job may call it too: all calls share the cores, and one that
 * falls idle is taken up by the next job to begin.
 */
void parallel_run(const struct parallel_work *work);

/* So many jobs keep the cores evenly busy, where the work can be cut at will. */
size_t parallel_shares(void);
