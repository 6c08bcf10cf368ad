/* What a gate measures of each run: a part of its resource usage, or any event's count. */
#pragma once

#include "event/counters.h"
#include "gate/job.h"

struct gauge {
	const struct usage_field *field; /* NULL for an event */
	struct event event;
};

/* NULL is CPU time. Fails unless this machine and user can measure it. */
MUST_CHECK struct error *gauge_find(const char *name, struct gauge *gauge);

const char *gauge_name(const struct gauge *gauge);
enum metric_unit gauge_unit(const struct gauge *gauge);

/* Whether it follows the machine's speed, but not the time spent waiting for a CPU. */
bool gauge_is_cpu_time(const struct gauge *gauge);
bool gauge_is_wall_time(const struct gauge *gauge);

/* The event whose samples show where the gauge's value comes from, and whether they sum to it. */
struct event gauge_sampled_event(const struct gauge *gauge, bool *is_same);

/* Between job_start and jobs_finish. */
void gauge_attach(const struct gauge *gauge, const struct job *job, struct counters *counters);

MUST_CHECK struct error *gauge_read(const struct gauge *gauge, const struct job *job,
				    const struct counters *counters, double *value);

double job_cpu_time(const struct job *job);
