/* The lines above and below the tables: what ran, what it cost, and how far to trust it. */
#include "render/layout.h"

static void add_item(buffer *line, const char *value, const char *what)
{
	buffer_printf(line, "%s%s %s", line->count ? ", " : "", value, what);
}

static void add_time(buffer *line, uint64_t time, const char *what)
{
	if (time == NOT_MEASURED)
		add_item(line, what, "not measured");
	else
		add_item(line, label_duration(time).text, what);
}

static void add_times(const struct report *report)
{
	const struct run *run = profile_run(report->profile);
	uint64_t faults = profile_counter(report->profile, "page-faults");
	uint64_t switches = profile_counter(report->profile, "context-switches");
	AUTO_BUFFER buffer line = { 0 };

	add_time(&line, run->wall, "wall");
	if (run->user == NOT_MEASURED)
		add_time(&line, profile_counter(report->profile, "task-clock"), "CPU");
	add_time(&line, run->user, "user");
	add_time(&line, run->system, "system");
	if (faults != NOT_MEASURED)
		add_item(&line, label_amount(faults).text, "page faults");
	if (switches != NOT_MEASURED)
		add_item(&line, label_amount(switches).text, "context switches");
	layout_paragraph(report->out, report->options, STYLE_BOLD,
			 "Time:     ", buffer_string(&line));
}

static void add_ratio(buffer *line, const struct profile *profile, const char *what,
		      const char *part_name, const char *whole_name, bool as_share)
{
	uint64_t part = profile_counter(profile, part_name),
		 whole = profile_counter(profile, whole_name);

	buffer_printf(line, "%s%s ", line->count ? ", " : "", what);
	if (part == NOT_MEASURED || whole == NOT_MEASURED || !whole)
		buffer_puts(line, "not measured");
	else if (as_share)
		buffer_puts(line, label_share(part, whole).text);
	else
		buffer_printf(line, "%.2f", (double)part / (double)whole);
}

static const char *why_no_counters(const struct profile *profile)
{
	vec_each(warning, &profile->warnings)
		if (!strcmp(profile_text(profile, warning->code), "no-pmu"))
			return profile_text(profile, warning->message);
	return "not measured";
}

static void add_counters(const struct report *report)
{
	const struct profile *profile = report->profile;
	uint64_t instructions = profile_counter(profile, "instructions");
	AUTO_BUFFER buffer line = { 0 };
	uint32_t least_ppm = 1000000;

	if (instructions == NOT_MEASURED) {
		buffer_puts(&line, why_no_counters(profile));
	} else {
		add_item(&line, label_amount(instructions).text, "instructions");
		add_ratio(&line, profile, "IPC", "instructions", "cycles", false);
		add_ratio(&line, profile, "cache misses", "cache-misses", "cache-references", true);
		add_ratio(&line, profile, "branch misses", "branch-misses", "branches", true);
	}
	vec_each(counter, &profile->counters)
		if (counter->value != NOT_MEASURED)
			least_ppm = MIN(least_ppm, counter->running_ppm);
	if (least_ppm < 990000)
		buffer_printf(&line, " (scaled from %u%% of the run)", least_ppm / 10000);
	layout_paragraph(report->out, report->options, STYLE_BOLD,
			 "Counters: ", buffer_string(&line));
}

void overview_of_run(const struct report *report)
{
	static const char lead[] = "Profile:  ";
	const struct profile *profile = report->profile;

	layout_styled(report->out, report->options, STYLE_BOLD, lead);
	layout_cell(report->out, report->options, STYLE_PLAIN,
		    profile_text(profile, profile_run(profile)->command),
		    report->options->width - strlen(lead), CUT_MIDDLE);
	layout_end_line(report->out);
	add_times(report);
	add_counters(report);
	layout_end_line(report->out);
}

static void add_sample_quality(const struct report *report, buffer *line)
{
	const struct quality *quality = &report->quality;
	uint64_t samples = report->view->total.samples;

	buffer_printf(line, ", shares ±%.1f points; ", 100 * quality->error_bar);
	if (profile_run(report->profile)->call_graph == CALL_GRAPH_NONE)
		buffer_puts(line, "no stacks recorded, ");
	else
		buffer_printf(line, "%s cut, ", label_share(quality->cut, samples).text);
	if (quality->guessed)
		buffer_printf(line, "%s with guessed callers, ",
			      label_share(quality->guessed, samples).text);
	buffer_printf(line, "%s lost, %s unnamed",
		      label_share(quality->lost, samples + quality->lost).text,
		      label_share(quality->unnamed, samples).text);
}

static void add_other_metrics(const struct report *report, buffer *line)
{
	const struct profile *profile = report->profile;
	const char *lead = " Also recorded, for --metric: ";

	for (uint32_t id = 1; id < profile->metrics.count; id++) {
		if (id == report->view->metric)
			continue;
		buffer_printf(line, "%s%s", lead,
			      profile_text(profile, profile->metrics.items[id].name));
		lead = ", ";
	}
}

void overview_of_trust(const struct report *report)
{
	const struct quality *quality = &report->quality;
	const struct metric *metric = &report->profile->metrics.items[report->view->metric];
	struct weight total = report->view->total;
	AUTO_BUFFER buffer line = { 0 };

	buffer_printf(&line, "%s sample%s", label_count(total.samples).text,
		      total.samples == 1 ? "" : "s");
	if (metric->name)
		buffer_printf(&line, " of %s", profile_text(report->profile, metric->name));
	if (total.samples)
		add_sample_quality(report, &line);
	buffer_puts(&line, ".");
	if (quality->unseen_kernel)
		buffer_printf(&line, " Unseen kernel time: %s (root can see into it).",
			      label_share(quality->unseen_kernel, total.value).text);
	if (quality->coverage < 0.9 && total.samples)
		buffer_printf(&line, " The samples cover only %.0f%% of the CPU time.",
			      100 * quality->coverage);
	if (is_mostly_waiting(quality))
		buffer_printf(&line,
			      " The program was mostly waiting: on a CPU for %.0f%% of the time, "
			      "and only "
			      "that part is shown.",
			      100 * quality->busy);
	add_other_metrics(report, &line);
	layout_paragraph(report->out, report->options, STYLE_BOLD,
			 "Trust:    ", buffer_string(&line));
}
