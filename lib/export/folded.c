/*
 * "root;caller;leaf WEIGHT": one line for each distinct stack, sorted. With a baseline, each line
 * has the weight before and then the weight now, which flamegraph.pl draws as a difference.
 */
#include "export/function_tree.h"

#include "base/text.h"

struct folder {
	struct function_tree tree;
	struct strings frames;		   /* by function */
	struct strings lines;		   /* functions that read alike end up on one */
	VEC(struct function_node) weights; /* by line */
};

static void folder_free(struct folder *folder)
{
	function_tree_free(&folder->tree);
	strings_free(&folder->frames);
	strings_free(&folder->lines);
	vec_free(&folder->weights);
}

/* The format has no escapes, so a semicolon in a name becomes a colon. */
static void name_frames(struct folder *folder)
{
	AUTO_BUFFER buffer text = { 0 };

	vec_each(function, &folder->tree.stacks.functions) {
		text.count = 0;
		text_add_safe(&text, function->name);
		for (char *at = buffer_string(&text); (at = strchr(at, ';'));)
			*at = ':';
		strings_append(&folder->frames, text.items, text.count);
	}
}

static void gather_lines(struct folder *folder)
{
	AUTO_VEC id_vec functions = { 0 };
	AUTO_BUFFER buffer text = { 0 };

	for (uint32_t path = 1; path < folder->tree.paths.count; path++) {
		const struct function_node *node = &folder->tree.nodes.items[path];

		if (!node->self && !node->base_self)
			continue;
		function_tree_trace(&folder->tree, path, &functions);
		text.count = 0;
		vec_each(function, &functions) {
			struct span frame = folder->frames.spans.items[*function];

			buffer_add(&text, frame.bytes, frame.size);
			vec_push(&text, function == vec_last(&functions) ? ' ' : ';');
		}

		uint32_t line = strings_intern(&folder->lines, buffer_string(&text), text.count);

		vec_resize(&folder->weights, folder->lines.spans.count);
		folder->weights.items[line].self += node->self;
		folder->weights.items[line].base_self += node->base_self;
	}
}

static int alphabetically(const void *a, const void *b, void *lines)
{
	return strcmp(strings_get(lines, *(const uint32_t *)a),
		      strings_get(lines, *(const uint32_t *)b));
}

static bool is_event(const struct view *view)
{
	const struct metric *metric = view_metric(view);

	return (metric->unit == UNIT_COUNT || metric->traits & METRIC_CPU_TIME) &&
	       !(metric->traits & METRIC_HEAP) && (view->total.samples || !view->total.value);
}

enum weighing folded_weighing(const struct view *view, enum weighing asked)
{
	return asked ?: is_event(view) ? WEIGH_SAMPLES : WEIGH_VALUE;
}

void folded_write(const struct view *view, const struct export_options *options, buffer *out)
{
	AUTO(folder_free) struct folder folder = { 0 };
	AUTO_VEC id_vec order = { 0 };

	function_tree_build(&folder.tree, view, options, folded_weighing(view, options->weight));
	name_frames(&folder);
	gather_lines(&folder);
	while (order.count < folder.weights.count)
		vec_push(&order, order.count);
	vec_sort_with(&order, alphabetically, &folder.lines);
	vec_each(line, &order) {
		buffer_puts(out, strings_get(&folder.lines, *line));
		if (options->baseline) {
			buffer_decimal(out, folder.weights.items[*line].base_self);
			buffer_puts(out, " ");
		}
		buffer_decimal(out, folder.weights.items[*line].self);
		buffer_puts(out, "\n");
	}
}
