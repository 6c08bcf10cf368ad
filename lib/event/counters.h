/* Totals of the usual counters over some threads and all that they start. */
#pragma once

#include "event/event.h"
#include "profile/profile.h"

struct tally {
	struct event event;
	bool is_usable;
	bool follows_leader; /* it forms a ratio with the one before, and so is scheduled with it */
	int_vec fds;
};

struct counters {
	VEC(struct tally) tallies;
};

/* Find out which counters this machine and user have. */
void counters_init(struct counters *counters);
void counters_free(struct counters *counters);

bool counters_have_hardware(const struct counters *counters);

/* How many descriptors counters_add takes. */
size_t counters_per_thread(const struct counters *counters);

/* A counter that cannot be opened on the thread is given up: a part would pass for the whole. */
void counters_add(struct counters *counters, struct subject subject, int cpu, bool start_at_exec);

/* Close them all, and report them as not measured. */
void counters_give_up(struct counters *counters);

void counters_switch(const struct counters *counters, bool on);

/* Replace the profile's counters with the totals so far. */
void counters_read(const struct counters *counters, struct profile *profile);
