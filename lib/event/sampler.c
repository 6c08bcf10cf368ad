#include "event/sampler.h"

#include "base/file.h"
#include "record/record.h"
#include "sys/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* A sample takes this much of the ring however little of it the kernel fills. */
static const uint32_t copy_sizes[] = { 65528, 16384, 4096, 1024 };

enum {
	SMALLEST_STEP = COUNT_OF(copy_sizes) - 1,
	STEPS_AT_HAND = 3,
	SAMPLE_OVERHEAD = 512,
	HIGH_RATE = 5000,
	SHORTEST_CLOCK_PERIOD = 10000, /* the kernel's timer silently goes no faster */

	/* A count with a fixed period can come in bursts of any rate; plan for this one. */
	BURST_RATE = 60000,
};

static struct error *choose_events(struct sampler *sampler, const event_vec *asked)
{
	event_vec *events = &sampler->sampling.events;

	vec_each(event, asked) {
		vec_push(events, *event);
		TRY(event_probe(vec_last(events), true));
	}
	if (events->count)
		return NULL;
	vec_push(events, event_named("cycles"));
	if (!error_ignore(event_probe(events->items, true)))
		return NULL;
	events->items[0] = event_named("cpu-clock");
	return event_probe(events->items, true);
}

uint64_t sampler_fastest_rate(void)
{
	uint64_t most = proc_kernel_setting("perf_event_max_sample_rate", 100000);

	return MIN(most, SECOND / SHORTEST_CLOCK_PERIOD);
}

static void choose_rate(struct sampler *sampler)
{
	struct sampling *sampling = &sampler->sampling;
	uint64_t most = sampler_fastest_rate();

	if (!sampling->period && !sampling->frequency)
		sampling->frequency = DEFAULT_FREQUENCY;
	if (sampling->frequency > most) {
		profile_warn(sampler->profile, "rate-clamped",
			     "ask for a lower rate, or raise kernel.perf_event_max_sample_rate",
			     "sampled at %" PRIu64 " Hz, the kernel's limit, instead of %" PRIu64
			     " Hz",
			     most, sampling->frequency);
		sampling->frequency = most;
	}
	vec_each(event, &sampling->events) {
		if (!event_is_clock(event) || !sampling->period ||
		    sampling->period >= SHORTEST_CLOCK_PERIOD)
			continue;
		sampling->period = SHORTEST_CLOCK_PERIOD;
		profile_warn(sampler->profile, "rate-clamped", "ask for a longer period",
			     "sampled with a period of %d, the shortest that a clock allows",
			     SHORTEST_CLOCK_PERIOD);
	}
}

/* Samples a second on a busy CPU. */
static uint64_t expected_rate(const struct sampling *sampling)
{
	uint64_t rate = 0;

	vec_each(event, &sampling->events) {
		if (sampling->frequency)
			rate += sampling->frequency;
		else if (event_is_clock(event) || event_is_cycles(event))
			rate += (event_is_clock(event) ? SECOND : 3 * SECOND) / sampling->period +
				1;
		else
			rate += BURST_RATE / MIN(sampling->period, 30);
	}
	return rate;
}

size_t sampler_copy_size(uint32_t step)
{
	return copy_sizes[step];
}

static struct error *open_rings(struct sampler *sampler)
{
	const struct sampling *sampling = &sampler->sampling;
	uint32_t step = sampling_copies_stacks(sampling) ? 0 : SMALLEST_STEP;
	uint64_t rate = expected_rate(sampling);

	TRY(ring_set_open(&sampler->rings, rate * (copy_sizes[step] + SAMPLE_OVERHEAD) / 8));

	/* A ring must last while the recorder waits for a CPU, which is longer with few of them. */
	uint64_t wait = (sampler->rings.cpus.count > 4 ? 7 : 15) * MILLISECOND;
	uint64_t backlog = MAX(rate * wait / SECOND, 4);

	while (step < SMALLEST_STEP && backlog * copy_sizes[step] > sampler->rings.sample_ring_size)
		step++;
	sampler->step = sampler->previous_step = sampler->first_step = step;
	sampler->last_step = MIN(step + STEPS_AT_HAND - 1, SMALLEST_STEP);

	/* Switching sizes drops the events in between, and a fixed period promises exact counts. */
	vec_each(event, &sampling->events)
		if (sampling->period && !event_is_clock(event) && !event_is_cycles(event))
			sampler_fix_copy_size(sampler);

	/* The start is when the recorder has most to do: files to open, and no rule cached. */
	if (rate > HIGH_RATE && step < sampler->last_step)
		sampler->step = sampler->previous_step = step + 1;
	return NULL;
}

static bool kernel_accepts(struct perf_event_attr attr)
{
	AUTO_CLOSE int fd = event_try_open(&attr, THREAD(0), -1, -1);

	return fd >= 0;
}

static void probe_features(struct sampler *sampler)
{
	struct perf_event_attr with_build_ids = ring_dummy_attr(), with_lost = ring_dummy_attr();

	with_build_ids.build_id = 1;
	with_lost.read_format = PERF_FORMAT_LOST;
	sampler->has_build_ids = kernel_accepts(with_build_ids);
	sampler->has_lost_count = kernel_accepts(with_lost);
}

static void add_metrics(const struct sampler *sampler)
{
	vec_each(event, &sampler->sampling.events) {
		bool is_time = event_is_clock(event) || event_is_cycles(event);

		vec_push(&sampler->profile->metrics,
			 { .name = profile_intern(sampler->profile, event->name),
			   .unit = event_is_clock(event) ? UNIT_NANOSECONDS : UNIT_COUNT,
			   .traits = (is_time && !event->scope_chosen ? METRIC_CPU_TIME : 0) |
				     (event->kernel_hidden ? METRIC_KERNEL_HIDDEN : 0),
			   .frequency = sampler->sampling.frequency });
	}
}

struct error *sampler_open(struct sampler *sampler, const struct sampling *sampling,
			   uint64_t register_mask, struct profile *profile)
{
	*sampler = (struct sampler){ .profile = profile,
				     .sampling = *sampling,
				     .register_mask = register_mask,
				     .rings.poll_fd = -1,
				     .bpf_program = -1,
				     .calm_needed = SECOND / 4 };
	sampler->sampling.events = (event_vec){ 0 };
	TRY(choose_events(sampler, &sampling->events));
	choose_rate(sampler);
	probe_features(sampler);
	add_metrics(sampler);
	return open_rings(sampler);
}

void sampler_stop(struct sampler *sampler)
{
	vec_each(event, &sampler->events)
		close(event->fd);
	vec_each(fd, &sampler->trackers)
		close(*fd);
	vec_free(&sampler->events);
	vec_free(&sampler->trackers);
}

void sampler_close(struct sampler *sampler)
{
	if (!sampler->profile)
		return;
	sampler_stop(sampler);
	vec_free(&sampler->sampling.events);
	ring_set_close(&sampler->rings);
}

size_t sampler_per_thread(const struct sampler *sampler)
{
	size_t sizes = sampler->last_step - sampler->first_step + 1;

	return sampler->rings.cpus.count * (1 + sampler->sampling.events.count * sizes);
}

void sampler_fix_copy_size(struct sampler *sampler)
{
	sampler->step = sampler->previous_step = sampler->last_step = sampler->first_step;
}

static struct perf_event_attr sampling_attr(const struct sampler *sampler,
					    const struct event *event, uint32_t step)
{
	const struct sampling *sampling = &sampler->sampling;
	struct perf_event_attr attr = event_attr(event);

	attr.inherit = 1;
	attr.sample_id_all = 1;
	attr.read_format = sampler->has_lost_count ? PERF_FORMAT_LOST : 0;

	/* Asked for the period too, the kernel would sample every software event despite -c. */
	attr.sample_type = RECORD_COMMON_FIELDS | (sampling->period ? 0 : PERF_SAMPLE_PERIOD);
	attr.freq = !sampling->period;
	attr.sample_period = sampling->period ? sampling->period : sampling->frequency;

	/* The counters beside it may take turns on the hardware; a lone sampler must not. */
	attr.pinned = event->type == PERF_TYPE_HARDWARE && sampling->events.count == 1;
	if (sampling->call_graph != CALL_GRAPH_NONE) {
		attr.sample_type |=
			PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.sample_regs_user = sampler->register_mask;
		attr.sample_stack_user = copy_sizes[step];
		attr.exclude_callchain_user = sampling->call_graph == CALL_GRAPH_DWARF;
	}
	return attr;
}

static struct error *add_event(struct sampler *sampler, struct subject subject, size_t place,
			       uint32_t metric, uint32_t step, unsigned watch)
{
	const struct event *event = &sampler->sampling.events.items[metric - 1];
	struct perf_event_attr attr = sampling_attr(sampler, event, step);
	struct stream stream = { .sample_type = attr.sample_type,
				 .register_mask = attr.sample_regs_user,
				 .period = sampler->sampling.period,
				 .metric = metric,
				 .cpu = sampler->rings.cpus.items[place],
				 .tid = subject.kind == SUBJECT_THREAD ? subject.id : 0 };
	int fd;

	attr.exclude_idle = subject.kind != SUBJECT_THREAD && event->type == PERF_TYPE_SOFTWARE;
	attr.enable_on_exec = (watch & WATCH_START_AT_EXEC) && step == sampler->step;
	TRY(event_open(event->name, &attr, subject, (int)stream.cpu, &fd));
	vec_push(&sampler->events, { fd, metric, step });
	if (sys->perf_event_ioctl(fd, PERF_EVENT_IOC_ID, (unsigned long)&stream.id) < 0)
		return error_from_errno("cannot identify the event %s", event->name);
	vec_push(&sampler->profile->streams, stream);

	/* Only with the largest copy: at the other steps the recorder is short of time already. */
	if (sampler->bpf_program >= 0 && step == sampler->first_step)
		sys->perf_event_ioctl(fd, PERF_EVENT_IOC_SET_BPF, sampler->bpf_program);
	return ring_connect(ring_for_samples(&sampler->rings, place), fd);
}

static struct error *add_tracker(struct sampler *sampler, struct subject subject, size_t place,
				 unsigned watch)
{
	struct perf_event_attr attr = ring_dummy_attr();
	int fd;

	attr.inherit = attr.sample_id_all = 1;
	attr.sample_type = RECORD_COMMON_FIELDS;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	attr.build_id = sampler->has_build_ids;
	attr.disabled = attr.enable_on_exec = !!(watch & WATCH_AT_EXEC);
	TRY(event_open("the task tracker", &attr, subject, sampler->rings.cpus.items[place], &fd));
	vec_push(&sampler->trackers, fd);
	return ring_connect(ring_for_news(&sampler->rings, place), fd);
}

struct error *sampler_add(struct sampler *sampler, struct subject subject, unsigned watch)
{
	size_t metrics = watch & WATCH_SAMPLES ? sampler->sampling.events.count : 0;

	for (size_t place = 0; place < sampler->rings.cpus.count; place++)
		for (uint32_t metric = 1; metric <= metrics; metric++)
			for (uint32_t step = sampler->first_step; step <= sampler->last_step;
			     step++)
				TRY(add_event(sampler, subject, place, metric, step, watch));

	/* Last, so that news of a fork comes only from a thread whose samplers are in place. */
	for (size_t place = 0; place < sampler->rings.cpus.count; place++)
		TRY(add_tracker(sampler, subject, place, watch));
	sampler->is_on |= !!(watch & WATCH_START_AT_EXEC);
	return NULL;
}

/* An event goes off just before its next size comes on, so little is missed and nothing doubled. */
static void apply_switches(const struct sampler *sampler)
{
	size_t count = sampler->events.count;

	for (size_t i = 0; i < count; i++) {
		const struct sampler_event *event =
			&sampler->events
				 .items[sampler->step < sampler->previous_step ? count - 1 - i : i];
		bool is_on = sampler->is_on && event->size_step == sampler->step;

		if (event->size_step == sampler->step || event->size_step == sampler->previous_step)
			sys->perf_event_ioctl(
				event->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
				0);
	}
}

void sampler_switch(struct sampler *sampler, bool on)
{
	sampler->is_on = on;
	sampler->step_is_fresh = true;
	apply_switches(sampler);
}

/* At a high rate the rings last only moments, so room that no stack needs is worth saving. */
static bool has_room_to_spare(struct sampler *sampler, size_t needed, uint64_t now)
{
	if (sampler->step == sampler->last_step || needed > copy_sizes[sampler->step + 1] / 2)
		sampler->shallow_since = now;
	return expected_rate(&sampler->sampling) > HIGH_RATE &&
	       now - sampler->shallow_since > sampler->calm_needed / 8;
}

static uint32_t choose_step(struct sampler *sampler, double fill, size_t needed, uint64_t now)
{
	uint32_t step = sampler->step;

	if (fill > 0.6 && step < sampler->last_step) {
		sampler->calm_needed = MIN(2 * sampler->calm_needed, 60 * SECOND);
		sampler->pressed_until = now + sampler->calm_needed;
		profile_warn(sampler->profile, "small-stack-copies",
			     "sample slower, or raise ulimit -l",
			     "to keep up, bprof copied less of each stack for a while; deep ones "
			     "may be cut");
		return fill > 0.9 ? sampler->last_step : step + 1;
	}
	if (step > sampler->first_step && needed > copy_sizes[step] && fill < 0.4 &&
	    now > sampler->pressed_until) {
		sampler->calm_needed = MIN(2 * sampler->calm_needed, 60 * SECOND);
		return sampler->first_step;
	}
	return step + has_room_to_spare(sampler, needed, now);
}

void sampler_adapt(struct sampler *sampler, double fill, size_t needed, uint64_t now)
{
	if (!sampler->is_on || !sampler->shallow_since)
		sampler->shallow_since = now;

	/* A thread born during a switch can inherit the old setting; a second pass catches it. */
	if (sampler->step_is_fresh) {
		sampler->step_is_fresh = false;
		apply_switches(sampler);
		return;
	}

	uint32_t step = sampler->is_on ? choose_step(sampler, fill, needed, now) : sampler->step;

	if (step != sampler->step) {
		sampler->previous_step = sampler->step;
		sampler->step = step;
		sampler->shallow_since = now;
		sampler_switch(sampler, true);
	}
}

void sampler_count_lost(const struct sampler *sampler)
{
	for (uint32_t metric = 1;
	     sampler->has_lost_count && metric <= sampler->sampling.events.count; metric++) {
		uint64_t lost = 0;
		struct {
			uint64_t value, lost;
		} one;

		vec_each(event, &sampler->events)
			if (event->metric == metric &&
			    sys->perf_event_read(event->fd, &one, sizeof(one)) == sizeof(one))
				lost += one.lost;
		sampler->profile->metrics.items[metric].lost = lost;
	}
}
