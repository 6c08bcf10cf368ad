#include "analyze/call_tree.h"

#include "analyze/origin.h"

#include <string.h>

/* What is known about each of the profile's functions, worked out on first use. */
struct known_function {
	uint32_t row;
	bool is_runtime;
};

struct builder {
	struct call_tree *tree;
	enum tree_merge merge;
	struct known_function *known;
};

static const struct known_function *know(struct builder *builder, uint32_t id)
{
	struct call_tree *tree = builder->tree;
	const struct function *function = &tree->view->profile->functions.items[id];
	struct known_function *known = &builder->known[id];
	struct function_key key = { .name = view_name(tree->view, function) };

	if (known->row)
		return known;
	if (builder->merge == MERGE_BY_FUNCTION)
		key = function_key_of(tree->view, function);
	known->row = table_intern(&tree->functions, key);
	known->is_runtime = is_runtime_function(tree->view->profile, function);
	vec_resize(&tree->costs, tree->functions.count);
	return known;
}

/* Add the location's function under `parent`, after those that it is inlined into. */
static uint32_t add_call(struct builder *builder, uint32_t parent, const struct location *location)
{
	struct call_tree *tree = builder->tree;
	const struct profile *profile = tree->view->profile;
	const struct location *outer = view_outer(tree->view, location);
	const struct function *function = view_function(tree->view, location);
	const struct known_function *known = know(builder, location->function);
	bool is_unnamed = function->traits & FUNCTION_UNNAMED;

	if (outer)
		parent = add_call(builder, parent, outer);

	/* Without kernel symbols, a run of kernel frames says no more than one. */
	if (is_unnamed && profile->modules.items[function->module].kind == MODULE_KERNEL &&
	    tree->calls.items[parent].function == known->row)
		return parent;

	uint32_t node = table_intern(&tree->calls, { parent, known->row });
	bool is_stripped_entry = !parent && is_unnamed &&
				 profile->modules.items[function->module].kind == MODULE_FILE;

	if (node == tree->nodes.count)
		vec_push(&tree->nodes, { .is_startup = tree->nodes.items[parent].is_startup &&
						       (known->is_runtime || is_stripped_entry) });
	return node;
}

static void add_stacks(struct call_tree *tree, enum tree_merge merge)
{
	const struct view *view = tree->view;
	const struct profile *profile = view->profile;
	AUTO_FREE struct known_function *known =
		NEW_ARRAY(struct known_function, profile->functions.count);
	struct builder builder = { tree, merge, known };

	vec_resize(&tree->node_of_stack, profile->stacks.count);
	for (size_t id = 1; id < profile->stacks.count; id++) {
		struct stack stack = profile->stacks.items[id];
		uint32_t node = add_call(&builder, tree->node_of_stack.items[stack.parent],
					 view_location(view, stack.frame));

		if (profile->frames.items[stack.frame].mark == MARK_CUT)
			tree->costs.items[tree->calls.items[node].function].is_cut_mark = true;
		tree->node_of_stack.items[id] = node;
		weight_add(&tree->nodes.items[node].self, view->by_stack.items[id]);
	}
}

int call_tree_compare(const struct call_tree *tree, uint32_t function_a, uint32_t function_b)
{
	const struct profile *profile = tree->view->profile;
	const struct function_key *a = &tree->functions.items[function_a];
	const struct function_key *b = &tree->functions.items[function_b];

	return strcmp(profile_text(profile, a->name), profile_text(profile, b->name)) ?:
	       strcmp(profile_text(profile, a->file), profile_text(profile, b->file)) ?:
	       COMPARE(a->line, b->line) ?: COMPARE(a->module, b->module);
}

static int siblings_lightest_first(const void *left, const void *right, void *context)
{
	const struct call_tree *tree = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(tree->nodes.items[a].total.value, tree->nodes.items[b].total.value)
		       ?: call_tree_compare(tree, tree->calls.items[b].function,
					    tree->calls.items[a].function);
}

static void link_first(struct call_node *nodes, uint32_t parent, uint32_t child)
{
	nodes[child].next_sibling = nodes[parent].first_child;
	nodes[parent].first_child = child;
}

static void sort_children(struct call_tree *tree, uint32_t parent, id_vec *order)
{
	struct call_node *nodes = tree->nodes.items;

	order->count = 0;
	for (uint32_t id = nodes[parent].first_child; id; id = nodes[id].next_sibling)
		vec_push(order, id);
	vec_sort_with(order, siblings_lightest_first, tree);
	nodes[parent].first_child = 0;
	vec_each(id, order)
		link_first(nodes, parent, *id);
}

static void sum_and_link(struct call_tree *tree)
{
	struct call_node *nodes = tree->nodes.items;
	AUTO_VEC id_vec order = { 0 };

	for (size_t id = tree->nodes.count - 1; id > 0; id--) {
		uint32_t parent = tree->calls.items[id].parent;

		sort_children(tree, id, &order);
		weight_add(&nodes[id].total, nodes[id].self);
		weight_add(&nodes[parent].total, nodes[id].total);
		if (!weight_is_zero(nodes[id].total))
			link_first(nodes, parent, id);
	}
	sort_children(tree, 0, &order);
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, bool descend, size_t *depth)
{
	if (descend && tree->nodes.items[node].first_child) {
		++*depth;
		return tree->nodes.items[node].first_child;
	}
	for (; node && !tree->nodes.items[node].next_sibling; --*depth)
		node = tree->calls.items[node].parent;
	return tree->nodes.items[node].next_sibling;
}

static void cost_functions(struct call_tree *tree)
{
	/* How often each function is on the path: at all, and past the start-up frames. */
	AUTO_FREE uint32_t *on_path = NEW_ARRAY(uint32_t, tree->functions.count);
	AUTO_FREE uint32_t *past_startup = NEW_ARRAY(uint32_t, tree->functions.count);
	AUTO_VEC id_vec path = { 0 };
	size_t depth = 0;

	for (uint32_t id = 0; (id = call_tree_next(tree, id, true, &depth));) {
		struct call_node *node = &tree->nodes.items[id];
		uint32_t function = tree->calls.items[id].function;
		struct function_cost *cost = &tree->costs.items[function];

		while (path.count && path.count >= depth) {
			uint32_t left = vec_pop(&path);

			on_path[tree->calls.items[left].function]--;
			past_startup[tree->calls.items[left].function] -=
				!tree->nodes.items[left].is_startup;
		}
		vec_push(&path, id);
		node->is_outermost = on_path[function]++ == 0;
		weight_add(&cost->self, node->self);
		if (node->is_outermost)
			weight_add(&cost->cumulative, node->total);
		if (!node->is_startup && past_startup[function]++ == 0)
			weight_add(&cost->past_startup, node->total);
	}
}

void call_tree_build(struct call_tree *tree, const struct view *view, enum tree_merge merge)
{
	*tree = (struct call_tree){ .view = view };

	/* No real key can equal these, so ids start at 1. */
	vec_push(&tree->functions, { .line = UINT32_MAX, .module = UINT32_MAX });
	vec_push(&tree->calls, { .parent = UINT32_MAX });
	vec_resize(&tree->costs, 1);
	vec_push(&tree->nodes, { .is_startup = true });
	add_stacks(tree, merge);
	sum_and_link(tree);
	cost_functions(tree);
}

void call_tree_free(struct call_tree *tree)
{
	table_free(&tree->functions);
	vec_free(&tree->costs);
	table_free(&tree->calls);
	vec_free(&tree->nodes);
	vec_free(&tree->node_of_stack);
}
