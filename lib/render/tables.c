/* The tables of the text report. */
#include "render/layout.h"

enum {
	VALUE_WIDTH = 8,
	SHARE_WIDTH = 7,
	COST_WIDTH = VALUE_WIDTH + SHARE_WIDTH + 2, /* with the gap after it */
	PLACE_WIDTH = 24,
	DEEPEST_INDENT = 40,
};

static void add_heading(const struct report *report, const char *cost, const char *rest)
{
	layout_styled(report->out, report->options, STYLE_BOLD, "%*s  %s", COST_WIDTH - 2, cost,
		      rest);
	layout_end_line(report->out);
}

static void add_share(const struct report *report, uint64_t value)
{
	uint64_t total = report->view->total.value;

	layout_styled(report->out, report->options, value > total / 5 ? STYLE_HOT : STYLE_PLAIN,
		      "%*s  ", SHARE_WIDTH, label_share(value, total).text);
}

static void add_cost(const struct report *report, uint64_t value)
{
	enum metric_unit unit = report->profile->metrics.items[report->view->metric].unit;

	buffer_printf(report->out, "%*s", VALUE_WIDTH, label_value(value, unit).text);
	add_share(report, value);
}

static char *file_and_line(const struct profile *profile, uint32_t file, uint32_t line)
{
	const char *name = path_base(profile_text(profile, file));

	return line ? string_format("%s:%u", name, line) : string_copy(name);
}

/* The rest of the line, of which `used` columns are taken. */
static void add_function(const struct report *report, uint32_t function, size_t used)
{
	const struct function_key *key = &report->tree.functions.items[function];
	const char *name = call_tree_name(&report->tree, function);
	const char *module = profile_module_name(report->profile, key->module);
	size_t room = report->options->width - used - PLACE_WIDTH - 2;
	AUTO_FREE char *place =
		key->file ? file_and_line(report->profile, key->file, key->line)
		: module  ? string_copy(module)
			  : string_copy(!strcmp(name, "[kernel]") ? "not sampled; estimated" : "");

	/* Whoever asks for full names wants all of them, at the price of long lines. */
	if (report->view->options.full_names)
		room = MAX(room, text_width(name));
	layout_cell(report->out, report->options, STYLE_PLAIN, name, room, CUT_MIDDLE);
	buffer_puts(report->out, "  ");
	layout_cell(report->out, report->options, STYLE_DIM, place, PLACE_WIDTH,
		    key->file ? CUT_START : CUT_END);
	layout_end_line(report->out);
}

static void top_functions(const struct report *report, enum rank_by by, id_vec *functions)
{
	rank_functions(&report->tree, by, functions);
	functions->count = report_rows(report, functions->count);
	while (functions->count &&
	       !ranked_cost(&report->tree.costs.items[*vec_last(functions)], by))
		functions->count--;
}

void table_of_functions(const struct report *report, enum rank_by by)
{
	AUTO_VEC id_vec functions = { 0 };
	bool by_self = by == RANK_BY_SELF;

	top_functions(report, by, &functions);
	add_heading(report, by_self ? "Self" : "Cumulative",
		    by_self ? " cumul.  function" : "   self  function");
	vec_each(function, &functions) {
		const struct function_cost *cost = &report->tree.costs.items[*function];
		uint64_t other = by_self ? cost->cumulative.value : cost->self.value;

		add_cost(report, ranked_cost(cost, by));
		layout_styled(report->out, report->options, STYLE_DIM, "%*s  ", SHARE_WIDTH,
			      label_share(other, report->view->total.value).text);
		add_function(report, *function, COST_WIDTH + SHARE_WIDTH + 2);
	}
	layout_end_line(report->out);
}

void table_of_hot_spots(const struct report *report)
{
	const struct profile *profile = report->profile;
	AUTO_VEC spot_vec spots = { 0 };

	find_hot_spots(report->view, &spots);
	spots.count = report_rows(report, spots.count);
	add_heading(report, "Hot spots",
		    spots.count ? "line                      source"
				: "none: the sampled code has no line information");
	vec_each(spot, &spots) {
		const struct function *function = view_function(report->view, spot->location);
		AUTO_FREE char *place =
			file_and_line(profile, spot->location->file, spot->location->line);
		AUTO_FREE char *instead =
			string_format("(%sin %s)", spot->location->line ? "" : "no one line, ",
				      profile_text(profile, view_name(report->view, function)));

		add_cost(report, spot->self.value);
		layout_cell(report->out, report->options, STYLE_PLAIN, place, PLACE_WIDTH,
			    CUT_START);
		buffer_puts(report->out, "  ");
		layout_cell(report->out, report->options, spot->text ? STYLE_PLAIN : STYLE_DIM,
			    spot->text ? profile_text(profile, spot->text) : instead,
			    report->options->width - COST_WIDTH - PLACE_WIDTH - 2, CUT_END);
		layout_end_line(report->out);
	}
	layout_end_line(report->out);
}

/* A chain of only children stays at one indent, so that deep stacks keep their names readable. */
void table_of_calls(const struct report *report)
{
	const struct call_tree *tree = &report->tree;
	size_t deepest = MIN(DEEPEST_INDENT, report->options->width / 4), depth = 0;
	AUTO_VEC id_vec indents = { 0 };

	add_heading(report, "Cumulative",
		    "   self  call tree (↳ an only callee, ├ one of several)");
	for (uint32_t id = call_tree_next(tree, 0, true, &depth); id;
	     id = call_tree_next(tree, id, report_shows_node(report, id), &depth)) {
		const struct call_node *node = &tree->nodes.items[id];
		uint32_t first = tree->nodes.items[tree->calls.items[id].parent].first_child;
		uint32_t second = tree->nodes.items[first].next_sibling;
		bool is_only = !second || !report_shows_node(report, second);

		if (!report_shows_node(report, id))
			continue;
		vec_resize(&indents, depth - 1);

		size_t indent = indents.count ? *vec_last(&indents) : 0;
		size_t shown = MIN(indent, deepest);

		vec_push(&indents, indent + (is_only ? 0 : 2));
		add_cost(report, node->total.value);
		layout_styled(report->out, report->options, STYLE_DIM, "%*s  %*s%s ", SHARE_WIDTH,
			      label_share(node->self.value, report->view->total.value).text,
			      (int)shown, "", is_only ? "↳" : "├");
		add_function(report, tree->calls.items[id].function,
			     COST_WIDTH + SHARE_WIDTH + 4 + shown);
	}
	layout_end_line(report->out);
}

void table_of_callers(const struct report *report)
{
	AUTO_VEC id_vec functions = { 0 };
	AUTO_VEC caller_vec callers = { 0 };

	top_functions(report, RANK_BY_SELF, &functions);
	rank_callers(&report->tree, &callers);
	add_heading(report, "Cumulative",
		    "the functions with the most self cost, and their callers");
	vec_each(function, &functions) {
		size_t count;
		const struct caller *caller = callers_of(&callers, *function, &count);

		add_cost(report, report->tree.costs.items[*function].cumulative.value);
		add_function(report, *function, COST_WIDTH);
		for (count = report_rows(report, count); count; count--, caller++) {
			if (!caller->function)
				continue;
			add_cost(report, caller->value);
			buffer_puts(report->out, "  ← ");
			add_function(report, caller->function, COST_WIDTH + 4);
		}
		layout_end_line(report->out);
	}
}

static char *describe_group(const struct profile *profile, enum grouping grouping, uint32_t id)
{
	const char *name = group_name(profile, grouping, id);

	if (!id)
		return string_format("%*s%s",
				     grouping == BY_THREAD    ? 18
				     : grouping == BY_PROCESS ? 9
							      : 0,
				     "", name);
	if (grouping == BY_MODULE)
		return string_copy(profile_text(profile, profile->modules.items[id].path));
	if (grouping == BY_PROCESS)
		return string_format("%7u  %s", profile->processes.items[id].pid, name);

	const struct thread *thread = &profile->threads.items[id];

	return string_format("%7u  %7u  %s", profile->processes.items[thread->process].pid,
			     thread->tid, name);
}

void table_of_groups(const struct report *report, enum grouping grouping)
{
	static const char *const headings[] = { [BY_THREAD] = "    pid      tid  thread",
						[BY_PROCESS] = "    pid  process",
						[BY_MODULE] = "module" };
	AUTO_VEC group_vec groups = { 0 };

	find_groups(report->view, grouping, &groups);
	groups.count = report_rows(report, groups.count);
	add_heading(report, "Self", headings[grouping]);
	vec_each(group, &groups) {
		AUTO_FREE char *text = describe_group(report->profile, grouping, group->id);

		add_cost(report, group->weight.value);
		layout_cell(report->out, report->options, STYLE_PLAIN, text,
			    report->options->width - COST_WIDTH, CUT_START);
		layout_end_line(report->out);
	}
	layout_end_line(report->out);
}
