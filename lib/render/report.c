#include "render/report.h"

#include "analyze/advice.h"
#include "render/layout.h"

#include <string.h>

const char *const report_kind_names[] = { "summary", "self",	"cumulative", "lines",	 "tree",
					  "callers", "threads", "processes",  "modules", NULL };

bool report_shows_node(const struct report *report, uint32_t node)
{
	double share = (double)report->tree.nodes.items[node].total.value /
		       (double)report->view->total.value;

	return !report->options->top || share * 10 * (double)report->options->top >= 1;
}

enum grouping report_grouping(const struct report *report)
{
	switch (report->options->kind) {
	case REPORT_THREADS:
		return BY_THREAD;
	case REPORT_PROCESSES:
		return BY_PROCESS;
	case REPORT_MODULES:
		return BY_MODULE;
	default:
		return BY_NOTHING;
	}
}

void report_warnings(const struct profile *profile, const struct report_options *options,
		     buffer *out)
{
	vec_each(warning, &profile->warnings) {
		/* The summary has a line of its own for this, and no other view needs it. */
		if (!strcmp(profile_text(profile, warning->code), "no-pmu"))
			continue;
		layout_paragraph(out, options, STYLE_WARNING,
				 "warning: ", profile_text(profile, warning->message));
		if (warning->fix)
			layout_paragraph(out, options, STYLE_DIM,
					 "    fix: ", profile_text(profile, warning->fix));
	}
}

static void write_tables(const struct report *report)
{
	switch (report->options->kind) {
	case REPORT_SUMMARY:
		table_of_functions(report, RANK_BY_CUMULATIVE);
		table_of_functions(report, RANK_BY_SELF);
		table_of_hot_spots(report);
		break;
	case REPORT_SELF:
		table_of_functions(report, RANK_BY_SELF);
		break;
	case REPORT_CUMULATIVE:
		table_of_functions(report, RANK_BY_CUMULATIVE);
		break;
	case REPORT_LINES:
		table_of_hot_spots(report);
		break;
	case REPORT_TREE:
		table_of_calls(report);
		break;
	case REPORT_CALLERS:
		table_of_callers(report);
		break;
	default:
		table_of_groups(report, report_grouping(report));
	}
}

void report_write(struct profile *profile, const struct view *view,
		  const struct report_options *options, buffer *out)
{
	struct report report = { profile, view, options, .quality = assess_quality(view),
				 .out = out };

	give_advice(view, &report.quality, profile);
	call_tree_build(&report.tree, view, MERGE_BY_FUNCTION);
	if (options->json) {
		json_report(&report);
	} else {
		if (options->kind == REPORT_SUMMARY)
			overview_of_run(&report);
		if (view->total.value)
			write_tables(&report);
		overview_of_trust(&report);
		report_warnings(profile, options, out);
	}
	call_tree_free(&report.tree);
}
