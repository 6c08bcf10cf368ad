#include "gate.h"
#include "status_line.h"

#include "base/text.h"
#include "gate/blame.h"
#include "gate/worktrees.h"
#include "render/layout.h"

#include <errno.h>
#include <unistd.h>

enum { LAST_LINES = 20, PROGRESS_INTERVAL = 200 * MILLISECOND };

struct contest {
	struct gate_settings *settings;
	struct supervisor *supervisor;
	struct worktrees trees;
	char *shell_words[SIDES][4]; /* the third is owned */
	buffer text;		     /* of the command for --git */
	struct trial trial;
	struct diff diff;
	struct profile remarks;
	struct status_line status;
	uint64_t next_progress;
};

static void contest_free(struct contest *contest)
{
	status_line_clear(&contest->status);
	worktrees_remove(&contest->trees);
	for (enum side side = 0; side < SIDES; side++)
		free(contest->shell_words[side][2]);
	vec_free(&contest->text);
	trial_free(&contest->trial);
	diff_free(&contest->diff);
	profile_free(&contest->remarks);
}

static void show_progress(void *context, const struct trial *trial)
{
	struct contest *contest = context;
	size_t pairs = trial->evidence.changes.count;

	if (trial->elapsed < contest->next_progress)
		return;
	contest->next_progress = trial->elapsed + PROGRESS_INTERVAL;

	AUTO_FREE char *text =
		string_format("bprof: %s pair%s in %.0f s; no verdict yet", label_count(pairs).text,
			      plural(pairs), (double)trial->elapsed / 1e9);

	status_line_show(&contest->status, text);
}

/* Output is discarded anyway, and writing it elsewhere would look like writing a file. */
static char *without_silencing(const char *command)
{
	static const char *const endings[] = { " >/dev/null", " > /dev/null", " >/dev/null 2>&1",
					       " > /dev/null 2>&1" };
	size_t length = strlen(command);

	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (ends_with(command, endings[i]))
			length -= strlen(endings[i]);
	return string_format("%.*s", (int)length, command);
}

static void name_programs(struct contest *contest, char **words)
{
	static const char *const roles[] = { "the base command", "the head command" };

	for (char **word = words; *word; word++)
		buffer_printf(&contest->text, "%s%s", word == words ? "" : " ", *word);
	for (enum side side = 0; side < SIDES; side++) {
		const char *text =
			contest->settings->commands[side] ?: buffer_string(&contest->text);
		char **shell = contest->shell_words[side];

		shell[0] = "/bin/sh";
		shell[1] = "-c";
		shell[2] = without_silencing(text);

		/* A single word may be a whole command line, as it is after --base. */
		contest->settings->trial.programs[side] =
			(struct program){ roles[side], text, words[0] && words[1] ? words : shell,
					  NULL };
	}
}

static struct error *build_worktrees(struct contest *contest)
{
	struct gate_settings *settings = contest->settings;

	TRY(worktrees_create(&contest->trees, settings->revision));
	for (enum side side = 0; side < SIDES; side++) {
		if (settings->build && side == SIDE_BASE)
			print_note("building %s (%.12s)", settings->revision,
				   contest->trees.commit);
		else if (settings->build)
			print_note("building a copy of the checkout");
		if (settings->build)
			TRY(worktrees_build(&contest->trees, side, settings->build));
		worktrees_adopt(&contest->trees, side, &settings->trial.programs[side]);
	}
	return NULL;
}

/* Sets outcome->diff, or says why not. */
static struct error *name_functions(struct contest *contest, struct gate_outcome *outcome)
{
	const struct viewing *viewing = &contest->settings->viewing;
	struct blame_options options = { viewing->view, &viewing->search };
	struct diff *diff = &contest->diff;

	status_line_show(&contest->status, "bprof: the head is worse; recording to see where");
	diff_init(diff);

	AUTO_PTR(error_free) struct error *error = blame_functions(&contest->trial, &options, diff);

	if (error && error->code == EINTR)
		return TAKE(error);
	if (error) {
		profile_warn(&contest->remarks, "no-functions", error->fix,
			     "cannot name functions: %s", error->message);
		return NULL;
	}
	vec_each(row, &diff->functions)
		row->file = worktrees_relative(&contest->trees, row->file);
	vec_each(row, &diff->lines)
		row->file = worktrees_relative(&contest->trees, row->file);
	outcome->diff = diff;
	return NULL;
}

static struct error *hold_contest(struct contest *contest, char **words)
{
	struct gate_settings *settings = contest->settings;
	struct gate_outcome outcome = { .trial = &contest->trial, .remarks = &contest->remarks };

	name_programs(contest, words);
	if (settings->revision)
		TRY(build_worktrees(contest));
	TRY(trial_run(&contest->trial));
	if (contest->trial.verdict == VERDICT_FAIL && !settings->no_functions)
		TRY(name_functions(contest, &outcome));
	status_line_clear(&contest->status);
	return outlets_fill(&settings->outlets, &settings->viewing, &outcome);
}

static void print_last_words(buffer *words)
{
	AUTO_BUFFER buffer text = { 0 };
	AUTO_VEC text_vec lines = { 0 };

	for (char *rest = buffer_string(words); rest && *rest;)
		vec_push(&lines, strsep(&rest, "\n"));
	for (size_t i = lines.count - MIN(lines.count, LAST_LINES); i < lines.count; i++) {
		buffer_puts(&text, "  | ");
		text_add_safe(&text, lines.items[i]);
		buffer_puts(&text, "\n");
	}
	error_free(print_output(STDERR_FILENO, &text));
}

struct error *gate_runs(struct gate_settings *settings, char **words, enum verdict *verdict)
{
	struct trial_options *options = &settings->trial;

	/* Declared first, so that a signal ends bprof only once all else is tidied away. */
	AUTO(supervisor_close) struct supervisor supervisor = SUPERVISOR_NONE;
	AUTO(contest_free)
	struct contest contest = { settings, &supervisor, .trees.supervisor = &supervisor,
				   .trial = { options, &supervisor } };

	profile_init(&contest.remarks);
	options->show_progress = show_progress;
	options->context = &contest;
	TRY(gauge_find(settings->viewing.view.metric, &options->gauge));
	if (options->pairing == PAIRING_TOGETHER && gauge_is_wall_time(&options->gauge))
		return error_with_fix(EINVAL, "leave out --pairing",
				      "wall time means nothing when both sides share a CPU");
	TRY(supervisor_open(&supervisor));

	struct error *error = hold_contest(&contest, words);

	status_line_clear(&contest.status);
	if (error && error->code == ECHILD)
		print_last_words(&supervisor.last_words);
	*verdict = contest.trial.verdict;
	return error;
}
