#include "gate/blame.h"

#include "capture/capture.h"
#include "gate/scratch.h"
#include "load/load.h"

#include <stdio.h>

enum {
	FEWEST_ROUNDS = 2,
	MOST_ROUNDS = 8,
	SAMPLES_WANTED = 2000, /* of each run */
	FASTEST_RATE = 9973,
};

/* The part of the growth that the named functions must account for, or more is recorded. */
static const double enough_explained = 0.7;

struct inquiry {
	const struct trial *trial;
	const struct blame_options *options;
	struct event event;
	bool samples_the_gauge;
	uint64_t frequency, period;
	char *files[SIDES];
	double recorded[SIDES]; /* the sum over the rounds */
};

static void inquiry_free(struct inquiry *inquiry)
{
	for (enum side side = 0; side < SIDES; side++)
		free(inquiry->files[side]);
}

static void show_nothing(void *context, const struct capture_status *status)
{
	(void)context, (void)status;
}

/* The body of a job: a recorder of its own keeps its signals and its priority away from ours. */
static int record(const struct job *job)
{
	const struct inquiry *inquiry = job->context;
	struct capture_options options = {
		.sampling = { .frequency = inquiry->frequency, .period = inquiry->period },
		.command = job->program->words,
		.output = inquiry->files[job->program - inquiry->trial->options->programs],
		.show_status = show_nothing,
		.naming.search = *inquiry->options->search,
	};

	vec_push(&options.sampling.events, inquiry->event);

	struct capture *capture = capture_new(&options);
	struct error *error = capture_start(capture) ?: capture_run(capture) ?: capture_finish(capture);

	if (!error)
		return capture_wait(capture);
	fprintf(stderr, "%s\n", error->message);
	return EXIT_FAILURE;
}

/* Short runs are sampled faster, and rare events one by one. */
static void choose_rate(struct inquiry *inquiry)
{
	const struct trial *trial = inquiry->trial;
	double rate = SAMPLES_WANTED * SIDES * 1e9 / (double)trial->pair_time;
	double events = trial_cost(trial, SIDE_BASE);

	if (event_is_clock(&inquiry->event) || event_needs_core_pmu(&inquiry->event)) {
		if (gauge_unit(&trial->options->gauge) == UNIT_NANOSECONDS)
			rate = SAMPLES_WANTED * 1e9 / MAX(events, 1);
		rate = MAX(MIN(rate, FASTEST_RATE), DEFAULT_FREQUENCY);
		inquiry->frequency = MIN((uint64_t)rate, sampling_fastest_rate());
		return;
	}
	if (gauge_unit(&trial->options->gauge) == UNIT_BYTES)
		events /= 4 * KIB;
	inquiry->period = (uint64_t)(events / SAMPLES_WANTED) | 1;
}

static struct error *add_recording(struct inquiry *inquiry, enum side side, struct diff *diff)
{
	struct view_options how = inquiry->options->view;
	AUTO(profile_free) struct profile profile;
	AUTO(view_free) struct view view = { 0 };

	how.metric = NULL;
	profile_init(&profile);
	TRY(load_profile(inquiry->files[side], &profile, &(struct naming){ 0 }));
	TRY(view_open(&view, &profile, &how));
	inquiry->recorded[side] += (double)view.total.value;
	return diff_add(diff, side, &view);
}

static struct error *record_round(struct inquiry *inquiry, struct diff *diff)
{
	const struct trial *trial = inquiry->trial;
	uint64_t patience = MAX(trial->options->max_time, 30 * SECOND);
	AUTO(pair_free) struct pair pair;

	pair_init(&pair, trial->options->programs);
	for (enum side side = 0; side < SIDES; side++) {
		pair.jobs[side].body = record;
		pair.jobs[side].context = inquiry;
	}
	TRY(pair_run(&pair, trial->supervisor, NULL, trial->is_together, sys_now() + patience));
	for (enum side side = 0; side < SIDES; side++)
		TRY(add_recording(inquiry, side, diff));
	return NULL;
}

/* The trial knows the totals far better than a few recordings do; these need only give shares. */
static void judge(const struct inquiry *inquiry, unsigned rounds, struct diff *diff)
{
	struct diff_options options = DIFF_DEFAULTS;

	for (enum side side = 0; side < SIDES; side++)
		options.total[side] = inquiry->samples_the_gauge ? trial_cost(inquiry->trial, side)
								 : inquiry->recorded[side] / rounds;
	if (inquiry->samples_the_gauge || inquiry->trial->is_together) {
		options.machine_noise = 0;
		options.threshold = MIN(options.threshold, inquiry->trial->options->limit);
	}
	diff_judge(diff, &options);
}

/* Whether functions account for the growth, and the first of them stands clear of the second. */
static bool is_explained(const struct diff *diff)
{
	const struct diff_row *rows = diff->functions.items;
	double growth = 0;

	vec_each(row, &diff->functions)
		if (diff_is_significant(row) && diff_change(row) > 0)
			growth += diff_change(row);
	return growth > 0 && growth >= enough_explained * diff_change(&diff->whole) &&
	       (diff->functions.count < 2 || diff_change(&rows[0]) > 2 * diff_change(&rows[1]));
}

struct error *blame_functions(const struct trial *trial, const struct blame_options *options,
			      struct diff *diff)
{
	AUTO(scratch_remove) struct scratch scratch = { 0 };
	AUTO(inquiry_free) struct inquiry inquiry = { .trial = trial, .options = options };

	inquiry.event = gauge_sampled_event(&trial->options->gauge, &inquiry.samples_the_gauge);
	TRY(event_probe(&inquiry.event, true));
	TRY(scratch_create(&scratch));
	for (enum side side = 0; side < SIDES; side++)
		inquiry.files[side] = string_format("%s/%d.data", scratch.path, side);
	choose_rate(&inquiry);

	uint64_t enough = sys_now() + trial->options->max_time / 4;

	for (unsigned rounds = 1; rounds <= MOST_ROUNDS; rounds++) {
		TRY(record_round(&inquiry, diff));
		judge(&inquiry, rounds, diff);
		if (rounds >= FEWEST_ROUNDS && (is_explained(diff) || sys_now() > enough))
			break;
	}
	return NULL;
}
