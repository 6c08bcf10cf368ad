/*
 * The tree of stacks, kept by code that runs as WebAssembly beside the program's. It is grafted on
 * without a linker (wasm/graft.h): no static variables, no strings, no address of a local.
 */
#pragma once

#include "fuel/runtime/space.h"

#include <stdbool.h>

#define GLOBAL __attribute__((address_space(1)))
#define EXPORT(name) __attribute__((export_name(#name)))
#define INLINE static inline __attribute__((always_inline))

enum { LONGEST_CYCLE = 64 };

extern uint64_t GLOBAL spent;

/* Whether there is memory up to this address. The includer defines it. */
INLINE bool reach(const void *end);

INLINE uint32_t node_count(const struct fuel_tree *tree)
{
	return (sizeof(tree->header) + tree->header.size - sizeof(*tree)) / sizeof(*tree->nodes);
}

INLINE void plant(struct fuel_tree *tree)
{
	tree->header.kind = FUEL_TREE;
	tree->header.size =
		sizeof(*tree) - sizeof(tree->header) + FUEL_FIRST_CALL * sizeof(*tree->nodes);
}

INLINE void switch_to(struct fuel_tree *tree, uint32_t stack, uint64_t fuel)
{
	tree->nodes[tree->current].fuel += fuel;
	tree->current = stack;
	spent = 0;
}

INLINE uint32_t *bucket_of(struct fuel_space *space, uint32_t caller, uint64_t function)
{
	return &space->buckets[((uint32_t)function * 0x85ebca6bU + caller * 0x9e3779b1U) >>
			       (32 - FUEL_BUCKET_BITS)];
}

INLINE bool is_on_stack(const struct fuel_node *nodes, uint32_t stack, uint64_t function)
{
	for (uint32_t at = nodes[stack].fresh; at; at = nodes[nodes[at].caller].fresh)
		if (nodes[at].function == function)
			return true;
	return false;
}

/*
 * A call of the function further out on the stack, since which no new function has joined; or 0.
 * Going back there keeps the set of functions on the stack, and so all their cumulative costs.
 */
INLINE uint32_t find_cycle(const struct fuel_node *nodes, uint32_t stack, uint64_t function)
{
	for (int steps = 0; steps < LONGEST_CYCLE; steps++, stack = nodes[stack].caller) {
		if (nodes[stack].function == function)
			return stack;
		if (stack == nodes[stack].fresh)
			break;
	}
	return 0;
}

/* Returns the stack that the call leads to, or 0 if there is no room. */
INLINE uint32_t add_call(struct fuel_space *space, uint32_t caller, uint64_t function)
{
	struct fuel_tree *tree = &space->tree;
	uint32_t id = node_count(tree), *bucket = bucket_of(space, caller, function);
	struct fuel_node *node = &tree->nodes[id];

	if (id >= (caller == FUEL_CUT ? FUEL_NODES : FUEL_WHOLE_STACKS) || !reach(node + 1))
		return 0;
	node->function = function;
	node->caller = caller;
	node->stack = node->fresh = id;
	if (is_on_stack(tree->nodes, caller, function)) {
		node->fresh = tree->nodes[caller].fresh;
		if (tree->recursive++ >= FUEL_UNFOLDED)
			node->stack = find_cycle(tree->nodes, caller, function) ?: id;
	}
	node->next = *bucket;
	*bucket = id;
	tree->header.size += sizeof(*node);
	return node->stack;
}

INLINE uint32_t find_stack(struct fuel_space *space, uint32_t caller, uint64_t function)
{
	const struct fuel_node *nodes = space->tree.nodes;

	for (;; caller = FUEL_CUT) {
		for (uint32_t at = *bucket_of(space, caller, function); at; at = nodes[at].next)
			if (nodes[at].function == function && nodes[at].caller == caller)
				return nodes[at].stack;

		uint32_t stack = add_call(space, caller, function);

		if (stack || caller == FUEL_CUT)
			return stack ?: FUEL_CUT;
	}
}

/* Nearly every call ends at the first test, and enters no loop, where engines check for signals. */
INLINE uint32_t descend(struct fuel_space *space, uint64_t function)
{
	struct fuel_tree *tree = &space->tree;
	uint32_t caller = tree->current;
	const struct fuel_node *likely = &tree->nodes[*bucket_of(space, caller, function)];

	tree->nodes[caller].fuel += spent;
	if (__builtin_expect(likely->function == function && likely->caller == caller, true))
		tree->current = likely->stack;
	else
		tree->current = find_stack(space, caller, function);
	return caller;
}
