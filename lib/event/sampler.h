/*
 * The sampling events of a recording, and the events that report tasks and mappings. All are
 * inherited by new threads and processes.
 *
 * The size of the stack copy is fixed when an event is opened, and a later event would miss the
 * children that exist by then. So each event is opened in several sizes, of which one is on.
 */
#pragma once

#include "event/ring_set.h"
#include "profile/profile.h"

enum { DEFAULT_FREQUENCY = 999 };

struct sampling {
	event_vec events;   /* none: cycles, or failing that cpu-clock */
	uint64_t frequency; /* 0: the default, unless there is a period */
	uint64_t period;
	enum call_graph call_graph;
};

static inline bool sampling_copies_stacks(const struct sampling *sampling)
{
	return sampling->call_graph == CALL_GRAPH_AUTO || sampling->call_graph == CALL_GRAPH_DWARF;
}

struct sampler_event {
	int fd;
	uint32_t metric;
	uint32_t size_step;
};

struct sampler {
	struct profile *profile;
	struct sampling sampling;
	uint64_t register_mask;
	struct ring_set rings;
	VEC(struct sampler_event) events;
	int_vec trackers;
	int bpf_program;    /* to run at each sample of the events added from now on, or -1 */
	bool has_build_ids; /* features of newer kernels */
	bool has_lost_count;

	uint32_t first_step; /* into the list of copy sizes */
	uint32_t last_step;
	uint32_t step;
	uint32_t previous_step;
	bool is_on;
	bool step_is_fresh;
	uint64_t shallow_since;
	uint64_t pressed_until; /* no larger copies before this */
	uint64_t calm_needed;	/* doubles at each change of mind, so that they become rare */
};

/*
 * Check the events and map the rings. Adds a metric to the profile for each event, and warnings
 * for whatever falls short of the request. Call sampler_close even after an error.
 */
MUST_CHECK struct error *sampler_open(struct sampler *sampler, const struct sampling *sampling,
				      uint64_t register_mask, struct profile *profile);
void sampler_close(struct sampler *sampler);

uint64_t sampler_fastest_rate(void);

/* How many descriptors watching a thread takes. */
size_t sampler_per_thread(const struct sampler *sampler);

/* Use one size of stack copy only, to save descriptors. Call before adding threads. */
void sampler_fix_copy_size(struct sampler *sampler);

enum watch {
	WATCH_SAMPLES = 1 << 0,	      /* besides tasks and mappings; off until sampler_switch */
	WATCH_AT_EXEC = 1 << 1,	      /* the thread is about to exec: ignore it until then */
	WATCH_START_AT_EXEC = 1 << 2, /* and begin to sample at that moment */
};

/* Adds the new streams to the profile. The code is ESRCH if the thread has ended. */
MUST_CHECK struct error *sampler_add(struct sampler *sampler, struct subject subject,
				     unsigned watch);

void sampler_switch(struct sampler *sampler, bool on);

/* Close the events for good, so that the threads run on as if never watched. */
void sampler_stop(struct sampler *sampler);

/*
 * After each drain: copy less stack when the rings run full, and more again once they do not.
 * `needed` is the deepest stack of that drain in bytes, or SIZE_MAX if one did not fit.
 */
void sampler_adapt(struct sampler *sampler, double fill, size_t needed, uint64_t now);

/* The bytes of stack that are copied at a step. */
size_t sampler_copy_size(uint32_t step);

/* Update the metrics' lost samples: the rings tell of a loss only when there is room again. */
void sampler_count_lost(const struct sampler *sampler);
