/* `record`, and `run`, which is the same followed by the summary. */
#include "commands.h"
#include "status_line.h"
#include "viewing.h"

#include "load/load.h"
#include "render/layout.h"

#include <errno.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct capture_options, name)

static const char *const call_graph_names[] = { "auto", "dwarf", "fp", "none", "lbr", NULL };

static struct error *option_events(const struct option_spec *option, const char *text, void *field)
{
	(void)option;
	return event_parse(text, field);
}

static struct error *option_ignored(const struct option_spec *option, const char *text, void *field)
{
	(void)option, (void)text, (void)field;
	return NULL;
}

static struct error *option_frequency(const struct option_spec *option, const char *text,
				      void *field)
{
	if (strcmp(text, "max") != 0)
		return option_positive(option, text, field);
	*(uint64_t *)field = sampling_fastest_rate();
	return NULL;
}

/* perf takes the size of the stack copy after a comma. bprof chooses that itself. */
static struct error *option_call_graph(const struct option_spec *option, const char *text,
				       void *field)
{
	AUTO_FREE char *mode = string_format("%.*s", (int)strcspn(text, ","), text);

	return option_choice(option, mode, field);
}

static struct error *option_duration(const struct option_spec *option, const char *text,
				     void *field)
{
	TRY(option_seconds(option, text, field));
	return *(uint64_t *)field ? NULL : error_new(EINVAL, "-d needs a time above 0");
}

static const struct option_spec record_options[] = {
	{ 'o', "output", "FILE",
	  "the data file (default " DEFAULT_DATA_FILE "); an earlier one becomes FILE.old",
	  FIELD(output), option_text, NULL },
	{ 'p', "pid", "PID,...", "attach to running processes", FIELD(targets.pids), option_ids,
	  NULL },
	{ 't', "tid", "TID,...", "attach to running threads", FIELD(targets.tids), option_ids,
	  NULL },
	{ 'a', "all-cpus", NULL, "record everything that runs", FIELD(everything), option_flag,
	  NULL },
	{ 'G', "cgroup", "PATH", "record everything that runs in a cgroup", FIELD(cgroup),
	  option_text, NULL },
	{ 'd', "duration", "SECONDS", "stop recording after this long", FIELD(duration),
	  option_duration, NULL },
	{ 0, "delay", "SECONDS", "start recording after this long", FIELD(delay), option_seconds,
	  NULL },
	{ 'e', "event", "EVENT,...", "what to sample (default cycles, else cpu-clock)",
	  FIELD(sampling.events), option_events, NULL },
	{ 'F', "freq", "HZ", "samples a second on each busy CPU (default 999)",
	  FIELD(sampling.frequency), option_frequency, NULL },
	{ 'c', "count", "PERIOD", "take a sample every PERIOD events instead",
	  FIELD(sampling.period), option_positive, NULL },
	{ 0, "call-graph", "MODE", "how to find callers", FIELD(sampling.call_graph),
	  option_call_graph, call_graph_names },
	{ 'g', NULL, NULL, "accepted for perf's sake: stacks are on already", 0, option_ignored,
	  NULL },
	{ 'b', "branch-any", NULL, "also keep the processor's records of the latest branches",
	  FIELD(sampling.branches), option_flag, NULL },
	{ 0, "no-bpf", NULL, "do not copy deep stacks with BPF, even as root", FIELD(no_bpf),
	  option_flag, NULL },
	{ 0, "raw", NULL, "store the kernel's records, and unwind when reporting", FIELD(raw),
	  option_flag, NULL },
	{ 0 },
};

static void options_free(struct capture_options *options)
{
	vec_free(&options->sampling.events);
	vec_free(&options->targets.pids);
	vec_free(&options->targets.tids);
	debug_search_free(&options->naming.search);
}

static struct error *check_usage(const struct capture_options *options)
{
	bool attaches = options->targets.pids.count || options->targets.tids.count;

	if (attaches && captures_system(options))
		return error_new(EINVAL, "give -p and -t, or -a and --cgroup, not both");
	if (!options->command && !attaches && !captures_system(options))
		return error_with_fix(
			EINVAL,
			"name a command, as in: bprof record -- ./bench; or attach with -p PID",
			"there is nothing to record");
	if (options->command && attaches)
		return error_with_fix(EINVAL, "to attach for a while, use -d SECONDS",
				      "give a command or -p and -t, not both");
	if (options->sampling.frequency && options->sampling.period)
		return error_new(EINVAL, "give -F or -c, not both");
	if (options->sampling.branches && options->sampling.call_graph == CALL_GRAPH_LBR)
		return error_with_fix(EINVAL, "leave out --call-graph",
				      "the processor keeps branches (-b) or calls (lbr), not both");
	if (!strcmp(options->output, "-"))
		return error_with_fix(EINVAL, "name a file or a named pipe",
				      "cannot record to standard output, which is the program's");
	return NULL;
}

/* On standard error, because standard output is the program's. */
static struct error *print_summary(const struct capture *capture,
				   const struct capture_options *options,
				   const struct viewing *viewing)
{
	struct naming naming = options->raw
				       ? options->naming
				       : (struct naming){ .progress = options->naming.progress };
	AUTO(profile_free) struct profile profile;

	profile_init(&profile);
	TRY(load_profile_from(capture_file(capture), options->output, &profile, &naming));
	status_line_clear(options->context);
	return viewing_print_report(viewing, &profile, STDERR_FILENO);
}

static struct error *complete(struct capture *capture, const struct capture_options *options,
			      const struct viewing *summary)
{
	struct status_line *line = options->context;

	TRY(capture_run(capture));
	line->shares_terminal = capture_program_runs(capture);
	TRY(capture_finish(capture));
	status_line_clear(line);
	if (summary)
		TRY(print_summary(capture, options, summary));
	else
		print_warnings(capture_profile(capture));

	struct capture_status status = capture_status(capture);

	print_note("saved %s sample%s in %s (%s KB); look with: bprof report%s%s",
		   label_count(status.samples).text, status.samples == 1 ? "" : "s",
		   options->output, label_count((status.bytes + 1023) / 1024).text,
		   strcmp(options->output, DEFAULT_DATA_FILE) != 0 ? " " : "",
		   strcmp(options->output, DEFAULT_DATA_FILE) != 0 ? options->output : "");
	return NULL;
}

static int record(const struct command *command, int argc, char **argv)
{
	bool summarises = command == &run_command;
	struct viewing viewing = VIEWING_DEFAULTS;
	struct status_line line = { 0 };
	AUTO(options_free)
	struct capture_options options = { .output = DEFAULT_DATA_FILE,
					   .read_back = summarises,
					   .show_status = status_line_recording,
					   .naming.progress = { status_line_naming, &line },
					   .context = &line };
	const struct option_group groups[] = { { record_options, &options },
					       { search_options, &options.naming.search },
					       { summarises ? view_options : NULL, &viewing },
					       { 0 } };
	char **operands = options_parse(command, groups, OPERANDS_END_OPTIONS, argc, argv);

	options.command = *operands ? operands : NULL;
	line.shares_terminal = options.command;

	struct error *error = check_usage(&options);

	if (error)
		usage_failure(command, error);

	AUTO_PTR(capture_free) struct capture *capture = capture_new(&options);
	int own_failure = options.command ? STATUS_RECORDER_FAILED : STATUS_FAILURE;

	if ((error = capture_start(capture)) && !capture_program_runs(capture))
		return fail(error, capture_wait(capture) ?: own_failure);
	error = error ?: complete(capture, &options, summarises ? &viewing : NULL);
	status_line_clear(&line);

	int failure = error ? fail(error, own_failure) : 0;

	if (capture_program_runs(capture))
		print_note("the recording is over; waiting for %s to end", *operands);

	int status = capture_wait(capture);

	return failure ?: status;
}

const struct command record_command = {
	.name = "record",
	.synopsis = "record [OPTIONS] [--] COMMAND...\n       bprof record [OPTIONS] -p PID",
	.summary = "Record where a program spends its time",
	.examples = "  bprof record -- ./bench --size 100\n"
		    "  bprof record -p 1234 -d 3\n"
		    "  bprof record -e page-faults -c 1 -- ./bench\n",
	.run = record,
};

const struct command run_command = {
	.name = "run",
	.synopsis = "[run] [OPTIONS] [--] COMMAND...\n       bprof [run] [OPTIONS] -p PID",
	.summary = "Record a program, then print the summary",
	.examples = "  bprof ./bench --size 100\n"
		    "  bprof -p 1234 -d 3\n",
	.run = record,
};
