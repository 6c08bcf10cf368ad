#include "event/counters.h"

#include <errno.h>
#include <unistd.h>

static const struct {
	const char *name;
	bool follows_leader;
} usual[] = {
	{ "task-clock", false },  { "page-faults", false }, { "context-switches", false },
	{ "cycles", false },	  { "instructions", true }, { "cache-references", false },
	{ "cache-misses", true }, { "branches", false },    { "branch-misses", true },
};

void counters_init(struct counters *counters)
{
	*counters = (struct counters){ 0 };
	for (size_t i = 0; i < COUNT_OF(usual); i++) {
		struct tally tally = { .event = event_named(usual[i].name),
				       .follows_leader = usual[i].follows_leader };

		tally.is_usable = !error_ignore(event_probe(&tally.event, false));
		vec_push(&counters->tallies, tally);
	}
}

static void give_up(struct tally *tally)
{
	vec_each(fd, &tally->fds)
		close(*fd);
	vec_free(&tally->fds);
	tally->is_usable = false;
}

void counters_give_up(struct counters *counters)
{
	vec_each(tally, &counters->tallies)
		give_up(tally);
}

void counters_free(struct counters *counters)
{
	counters_give_up(counters);
	vec_free(&counters->tallies);
}

bool counters_have_hardware(const struct counters *counters)
{
	vec_each(tally, &counters->tallies)
		if (tally->is_usable && tally->event.type == PERF_TYPE_HARDWARE)
			return true;
	return false;
}

size_t counters_per_thread(const struct counters *counters)
{
	size_t count = 0;

	vec_each(tally, &counters->tallies)
		count += tally->is_usable;
	return count;
}

void counters_add(struct counters *counters, struct subject subject, int cpu, bool start_at_exec)
{
	int previous = -1;

	vec_each(tally, &counters->tallies) {
		struct perf_event_attr attr = event_attr(&tally->event);
		int leader = tally->follows_leader ? previous : -1;

		previous = -1;

		/* Over a whole CPU a clock counts the idle time too. */
		if (subject.kind != SUBJECT_THREAD && event_is_clock(&tally->event))
			give_up(tally);
		if (!tally->is_usable)
			continue;
		attr.inherit = 1;
		attr.enable_on_exec = start_at_exec;
		attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
		previous = event_try_open(&attr, subject, cpu, leader);
		if (previous >= 0)
			vec_push(&tally->fds, previous);
		else if (errno == ESRCH)
			return;
		else
			give_up(tally);
	}
}

void counters_switch(const struct counters *counters, bool on)
{
	vec_each(tally, &counters->tallies)
		vec_each(fd, &tally->fds)
			sys->perf_event_ioctl(
				*fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static struct counter read_tally(const struct tally *tally)
{
	struct counter unknown = { .value = NOT_MEASURED };
	struct {
		uint64_t value, enabled, running;
	} one, sum = { 0 };

	vec_each(fd, &tally->fds) {
		if (sys->perf_event_read(*fd, &one, sizeof(one)) != sizeof(one))
			return unknown;
		sum.value += one.value;
		sum.enabled += one.enabled;
		sum.running += one.running;
	}
	if (!tally->fds.count || (sum.enabled && !sum.running))
		return unknown;
	if (sum.running >= sum.enabled)
		return (struct counter){ .value = sum.value, .running_ppm = 1000000 };

	/* The kernel took turns among more counters than the hardware has. */
	double share = (double)sum.running / (double)sum.enabled;

	return (struct counter){ .value = (uint64_t)((double)sum.value / share),
				 .running_ppm = (uint32_t)(share * 1e6) };
}

void counters_read(const struct counters *counters, struct profile *profile)
{
	profile->counters.count = 0;
	vec_each(tally, &counters->tallies) {
		struct counter counter = read_tally(tally);

		counter.name = profile_intern(profile, tally->event.name);
		vec_push(&profile->counters, counter);
	}
}
