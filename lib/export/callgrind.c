/*
 * The callgrind format, for KCachegrind and callgrind_annotate: cost by line and by call, with an
 * event for each metric. Inlined functions are written as calls.
 *
 * Readers take the cost of the calls to a function for its inclusive cost. So that a sample counts
 * once for each function, a call to one that is already on the stack costs nothing.
 *
 * With --calls, calls have their true counts and inlined code belongs to the function that holds
 * it.
 */
#include "export/flame_stacks.h"

#include "analyze/call_counts.h"
#include "base/map.h"
#include "base/text.h"

#include <ctype.h>

/* A line's own cost if there is no callee. Function 0 calls those that begin a stack. */
struct entry {
	uint32_t site;
	uint32_t callee;
};

struct ordered_entry {
	uint64_t key;
	size_t entry;
};

struct graph {
	const struct profile *profile;
	buffer *out;
	struct flame_stacks stacks;
	id_vec metrics; /* by event */
	size_t width;	/* of a row of costs: the events, then the samples */
	TABLE(struct entry) entries;
	u64_vec costs;	  /* a row for each entry */
	u64_vec totals;	  /* a row for each node: it and all under it */
	bool *is_called;  /* by function */
	struct map calls; /* counted ones, by entry */
	bool *is_counted; /* by function */

	/* A name is spelt out the first time, and goes by its number from then on. */
	bool *said_function, *said_file, *said_module;
};

static void graph_free(struct graph *graph)
{
	flame_stacks_free(&graph->stacks);
	vec_free(&graph->metrics);
	table_free(&graph->entries);
	vec_free(&graph->costs);
	vec_free(&graph->totals);
	free(graph->is_called);
	map_free(&graph->calls);
	free(graph->is_counted);
	free(graph->said_function);
	free(graph->said_file);
	free(graph->said_module);
}

static uint64_t *row_in(const struct graph *graph, const u64_vec *rows, size_t row)
{
	return &rows->items[row * graph->width];
}

static void add_row(const struct graph *graph, uint64_t *sum, const uint64_t *row, size_t from)
{
	for (size_t i = from; i < graph->width; i++)
		sum[i] += row[i];
}

static uint64_t *cost_of(struct graph *graph, uint32_t site, uint32_t callee)
{
	uint32_t entry = table_intern(&graph->entries, { site, callee });

	vec_resize(&graph->costs, graph->entries.count * graph->width);
	return row_in(graph, &graph->costs, entry);
}

static bool counts_calls(const struct profile *profile, uint32_t metric)
{
	return profile->metrics.items[metric].traits & METRIC_CALLS;
}

/* The chosen metric is the first event, by which readers sort. */
static void sum_samples(struct graph *graph, const struct view *view)
{
	const struct profile *profile = graph->profile;
	AUTO_FREE uint32_t *event_of = NEW_ARRAY(uint32_t, profile->metrics.count);

	if (!counts_calls(profile, view->metric))
		vec_push(&graph->metrics, view->metric);
	for (uint32_t metric = 1; metric < profile->metrics.count; metric++) {
		if (metric == view->metric || !export_shows_metric(view, metric) ||
		    counts_calls(profile, metric))
			continue;
		event_of[metric] = graph->metrics.count;
		vec_push(&graph->metrics, metric);
	}
	graph->width = graph->metrics.count + 1;
	vec_resize(&graph->totals, graph->stacks.nodes.count * graph->width);
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct sample *sample = &profile->samples.items[i];
		uint64_t *row =
			row_in(graph, &graph->totals, graph->stacks.node_of_sample.items[i]);

		if (counts_calls(profile, sample->metric))
			continue;
		if (export_shows_metric(view, sample->metric))
			row[event_of[sample->metric]] += sample->value;

		/* To readers, a call that happened 0 times is none. */
		row[graph->width - 1] += sample->count ?: 1;
	}
}

static void cost_lines(struct graph *graph)
{
	const struct flame_node *nodes = graph->stacks.nodes.items;

	for (size_t id = 1; id < graph->stacks.nodes.count; id++) {
		const uint64_t *own = row_in(graph, &graph->totals, id);

		if (own[graph->width - 1])
			add_row(graph, cost_of(graph, nodes[id].site, 0), own, 0);
	}
	for (size_t id = graph->stacks.nodes.count - 1; id > 0; id--)
		add_row(graph, row_in(graph, &graph->totals, nodes[id].parent),
			row_in(graph, &graph->totals, id), 0);
}

/* Depth first. A child is unlinked as it is entered. */
static void cost_calls(struct graph *graph)
{
	const struct flame_stacks *stacks = &graph->stacks;
	const struct flame_node *nodes = stacks->nodes.items;
	AUTO_FREE uint32_t *first_child = NEW_ARRAY(uint32_t, stacks->nodes.count);
	AUTO_FREE uint32_t *next_sibling = NEW_ARRAY(uint32_t, stacks->nodes.count);
	AUTO_FREE uint32_t *on_stack = NEW_ARRAY(uint32_t, stacks->functions.count);

	for (uint32_t id = 1; id < stacks->nodes.count; id++) {
		next_sibling[id] = first_child[nodes[id].parent];
		first_child[nodes[id].parent] = id;
	}
	for (uint32_t at = 0; at || first_child[0];) {
		uint32_t child = first_child[at];

		if (!child) {
			on_stack[flame_site_of(stacks, at)->function]--;
			at = nodes[at].parent;
			continue;
		}

		uint32_t callee = flame_site_of(stacks, child)->function;

		add_row(graph, cost_of(graph, nodes[at].site, callee),
			row_in(graph, &graph->totals, child),
			on_stack[callee]++ ? graph->width - 1 : 0);
		graph->is_called[callee] |= at != 0;
		first_child[at] = next_sibling[child];
		at = child;
	}
}

/* A tail call goes to the caller that sampled stacks show, which is where its cost is. */
static void count_calls(struct graph *graph)
{
	const struct profile *profile = graph->profile;
	const struct flame_node *nodes = graph->stacks.nodes.items;
	uint32_t metric = calls_metric(profile);

	vec_each(sample, &profile->samples) {
		if (sample->metric != metric || !sample_is_of_entry(profile, sample))
			continue;

		uint32_t node = graph->stacks.node_of_sample.items[sample - profile->samples.items];
		uint32_t callee = flame_site_of(&graph->stacks, node)->function;
		struct stack outer =
			profile->stacks.items[profile->stacks.items[sample->stack].parent];
		uint32_t caller = nodes[node].parent;

		if (profile->frames.items[outer.frame].mark == MARK_TAIL_CALLER)
			caller = nodes[caller].parent;
		cost_of(graph, nodes[caller].site, callee);
		map_add(&graph->calls,
			table_intern(&graph->entries, { nodes[caller].site, callee }),
			sample->value);
		graph->is_called[callee] = graph->is_counted[callee] = true;
	}
}

/* Where a counted function was sampled under a call that was not counted, that call stands once. */
static uint64_t calls_of(const struct graph *graph, size_t entry)
{
	return graph->is_counted[graph->entries.items[entry].callee]
		       ? map_get(&graph->calls, entry) ?: 1
		       : row_in(graph, &graph->costs, entry)[graph->width - 1];
}

static bool costs_nothing(const struct graph *graph, size_t entry)
{
	for (size_t i = 0; i < graph->metrics.count; i++)
		if (row_in(graph, &graph->costs, entry)[i])
			return false;
	return true;
}

/* Stacks of counts bring calls into the tree that were neither sampled nor counted. */
static bool is_empty_call(const struct graph *graph, size_t entry)
{
	uint32_t callee = graph->entries.items[entry].callee;

	return callee && !map_get(&graph->calls, entry) &&
	       (graph->is_counted[callee] ? costs_nothing(graph, entry) : !calls_of(graph, entry));
}

static void write_line(struct graph *graph, const char *lead, const char *text)
{
	buffer_puts(graph->out, lead);
	text_add_safe(graph->out, text);
	buffer_puts(graph->out, "\n");
}

static void write_name(struct graph *graph, const char *lead, bool *said, uint32_t id,
		       const char *name)
{
	buffer_puts(graph->out, lead);
	buffer_decimal(graph->out, id + 1);
	if (said[id])
		buffer_puts(graph->out, ")\n");
	else
		write_line(graph, ") ", name[strspn(name, " \t")] ? name : "???");
	said[id] = true;
}

static void write_file(struct graph *graph, const char *lead, uint32_t file)
{
	write_name(graph, lead, graph->said_file, file, profile_text(graph->profile, file));
}

static void write_function(struct graph *graph, uint32_t id, bool is_callee)
{
	const struct flame_function *function = &graph->stacks.functions.items[id];
	const struct module *module = &graph->profile->modules.items[function->module];

	write_name(graph, is_callee ? "cob=(" : "\nob=(", graph->said_module, function->module,
		   profile_text(graph->profile, module->path));
	write_file(graph, is_callee ? "cfi=(" : "fl=(", function->file);
	write_name(graph, is_callee ? "cfn=(" : "fn=(", graph->said_function, id,
		   id ? function->name : "[start of stack]");
}

static void write_costs(struct graph *graph, const uint64_t *row)
{
	for (size_t i = 0; i < graph->metrics.count; i++) {
		vec_push(graph->out, ' ');
		buffer_decimal(graph->out, row[i]);
	}
	vec_push(graph->out, '\n');
}

static void write_entry(struct graph *graph, size_t id)
{
	const struct entry *entry = &graph->entries.items[id];
	const uint64_t *row = row_in(graph, &graph->costs, id);

	if (entry->callee) {
		write_function(graph, entry->callee, true);
		buffer_puts(graph->out, "calls=");
		buffer_decimal(graph->out, calls_of(graph, id));
		buffer_puts(graph->out, " ");
		buffer_decimal(graph->out, graph->stacks.functions.items[entry->callee].line);
		buffer_puts(graph->out, "\n");
	}
	buffer_decimal(graph->out, graph->stacks.sites.items[entry->site].line);
	write_costs(graph, row);
}

static void write_functions(struct graph *graph)
{
	const struct flame_site *sites = graph->stacks.sites.items;
	AUTO_VEC VEC(struct ordered_entry) order = { 0 };
	uint32_t function = UINT32_MAX, file = 0;

	/* A first function needs a caller only if it has others, whose sum would leave this out. */
	vec_each(entry, &graph->entries)
		if ((entry->site || graph->is_called[entry->callee]) &&
		    !is_empty_call(graph, entry - graph->entries.items))
			vec_push(&order, { key_of_pair(sites[entry->site].function, entry->site),
					   entry - graph->entries.items });
	vec_sort_by_key(&order);
	vec_each(next, &order) {
		const struct flame_site *site = &sites[graph->entries.items[next->entry].site];

		if (site->function != function) {
			write_function(graph, function = site->function, false);
			file = graph->stacks.functions.items[function].file;
		}
		if (site->line && site->file != file)
			write_file(graph, "fi=(", file = site->file);
		write_entry(graph, next->entry);
	}
}

/* An event's short name is a letter, then letters, digits and underscores. */
static void add_event_name(buffer *out, const char *name)
{
	if (!isalpha((unsigned char)*name))
		buffer_puts(out, "event");
	for (; *name; name++)
		vec_push(out, isalnum((unsigned char)*name) ? *name : '_');
}

static void write_header(struct graph *graph)
{
	const struct profile *profile = graph->profile;
	AUTO_BUFFER buffer events = { 0 };

	buffer_puts(graph->out,
		    "# callgrind format\nversion: 1\ncreator: bprof " BPROF_VERSION "\n");
	if (profile_run(profile)->command)
		write_line(graph, "cmd: ", profile_text(profile, profile_run(profile)->command));
	if (profile->filter)
		write_line(graph, "desc: Filter: ", profile_text(profile, profile->filter));
	write_line(graph, "desc: Calls: ",
		   calls_metric(profile)
			   ? "exact for counted functions; for others, the samples under the call"
			   : "not counted; each figure is the samples under the call");
	buffer_puts(graph->out, "positions: line\n");
	vec_each(id, &graph->metrics) {
		const struct metric *metric = &profile->metrics.items[*id];
		const char *name = profile_text(profile, metric->name);
		AUTO_FREE char *title =
			string_format("%s (%s)", name, metric_unit_name(metric->unit));
		size_t start = events.count;

		buffer_puts(&events, " ");
		add_event_name(&events, name);
		buffer_printf(graph->out, "event:%s", buffer_string(&events) + start);
		write_line(graph, " : ", title);
	}
	write_line(graph, "events:", buffer_string(&events));
	buffer_puts(graph->out, "summary:");
	write_costs(graph, row_in(graph, &graph->totals, 0));
}

void callgrind_write(const struct view *view, const struct export_options *options, buffer *out)
{
	AUTO(graph_free) struct graph graph = { .profile = view->profile, .out = out };
	struct view shown = *view;

	shown.options.no_inline |= calls_metric(view->profile) != 0;
	flame_stacks_build(&graph.stacks, &shown, options);
	graph.is_counted = NEW_ARRAY(bool, graph.stacks.functions.count);
	graph.is_called = NEW_ARRAY(bool, graph.stacks.functions.count);
	graph.said_function = NEW_ARRAY(bool, graph.stacks.functions.count);
	graph.said_file = NEW_ARRAY(bool, view->profile->strings.spans.count);
	graph.said_module = NEW_ARRAY(bool, view->profile->modules.count);
	sum_samples(&graph, view);
	cost_lines(&graph);
	cost_calls(&graph);
	count_calls(&graph);
	write_header(&graph);
	write_functions(&graph);
}
