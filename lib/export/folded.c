/* "root;caller;leaf WEIGHT": one line for each distinct stack, sorted. */
#include "export/export.h"

#include "analyze/call_tree.h"
#include "base/map.h"
#include "base/text.h"

#include <inttypes.h>

struct folder {
	const struct call_tree *tree;
	struct strings lines; /* names that differ only in what must be replaced end up on one */
	u64_vec weights;      /* by line */
	struct strings frames;
	id_vec frame_of_function; /* plus one */
	id_vec path;
	buffer text;
};

/* The format has no escapes, so a semicolon in a name becomes a colon. */
static void add_frame(buffer *out, const char *name)
{
	size_t start = out->count;

	text_add_safe(out, name);
	for (size_t i = start; i < out->count; i++)
		if (out->items[i] == ';')
			out->items[i] = ':';
}

static void add_function(struct folder *folder, uint32_t function)
{
	uint32_t *known = &folder->frame_of_function.items[function];
	size_t start = folder->text.count;

	if (*known) {
		struct span frame = folder->frames.spans.items[*known - 1];

		buffer_add(&folder->text, frame.bytes, frame.size);
		return;
	}
	add_frame(&folder->text, call_tree_name(folder->tree, function));
	*known = 1 + strings_append(&folder->frames, buffer_string(&folder->text) + start,
				    folder->text.count - start);
}

static void add_group(buffer *out, const struct profile *profile, enum grouping by, uint32_t id)
{
	add_frame(out, group_name(profile, by, id));
	if (id)
		buffer_printf(out, " (%u)",
			      by == BY_THREAD ? profile->threads.items[id].tid
					      : profile->processes.items[id].pid);
	buffer_puts(out, ";");
}

static void add_line(struct folder *folder, enum grouping by, uint32_t group, uint32_t node,
		     uint64_t weight)
{
	const struct call_tree *tree = folder->tree;

	folder->text.count = 0;
	if (by != BY_NOTHING)
		add_group(&folder->text, tree->view->profile, by, group);
	for (; node; node = tree->calls.items[node].parent)
		vec_push(&folder->path, tree->calls.items[node].function);
	while (folder->path.count) {
		add_function(folder, vec_pop(&folder->path));
		buffer_puts(&folder->text, folder->path.count ? ";" : " ");
	}

	uint32_t line =
		strings_intern(&folder->lines, buffer_string(&folder->text), folder->text.count);

	vec_resize(&folder->weights, folder->lines.spans.count);
	folder->weights.items[line] += weight;
}

static int alphabetically(const void *a, const void *b, void *lines)
{
	return strcmp(strings_get(lines, *(const uint32_t *)a),
		      strings_get(lines, *(const uint32_t *)b));
}

void folded_write(const struct view *view, const struct export_options *options, buffer *out)
{
	AUTO(call_tree_free) struct call_tree tree;
	AUTO(map_free) struct map weights = { 0 }; /* by group and node */
	AUTO_VEC id_vec order = { 0 };
	struct folder folder = { .tree = &tree };

	call_tree_build(&tree, view, MERGE_BY_NAME);
	vec_each(sample, &view->profile->samples) {
		uint32_t node = tree.node_of_stack.items[sample->stack];
		uint64_t key = key_of_pair(group_of(view->profile, sample, options->by), node);
		uint64_t weight = options->weight == WEIGH_VALUE ? sample->value : sample->count;

		if (view_includes(view, sample) && node)
			map_add(&weights, key, weight);
	}
	vec_resize(&folder.frame_of_function, tree.functions.count);
	map_each(entry, &weights)
		add_line(&folder, options->by, entry->key >> 32, (uint32_t)entry->key,
			 entry->value);

	while (order.count < folder.weights.count)
		vec_push(&order, order.count);
	vec_sort_with(&order, alphabetically, &folder.lines);
	vec_each(line, &order) {
		buffer_puts(out, strings_get(&folder.lines, *line));
		buffer_printf(out, "%" PRIu64 "\n", folder.weights.items[*line]);
	}

	strings_free(&folder.lines);
	strings_free(&folder.frames);
	vec_free(&folder.weights);
	vec_free(&folder.frame_of_function);
	vec_free(&folder.path);
	vec_free(&folder.text);
}
