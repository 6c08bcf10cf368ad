/* The tree of one JavaScript thread: a module of its own, from which all the others import. */
#include "fuel/runtime/tree.h"

#define SPACE ((struct fuel_space *)FUEL_HOSTED_ADDRESS)
#define TREE (&SPACE->tree)

extern uint32_t GLOBAL calling;

/* The stack that called the host, under which any calls back belong. */
extern uint32_t GLOBAL host;

/* The memory has its full size from the start, which costs nothing until it is touched. */
INLINE bool reach(const void *end)
{
	return end;
}

EXPORT(start) struct fuel_tree *start(void)
{
	plant(TREE);
	return TREE;
}

EXPORT(enter) uint32_t enter(uint64_t function)
{
	return descend(SPACE, function);
}

EXPORT(leave) void leave(uint32_t caller, uint64_t fuel)
{
	switch_to(TREE, caller, fuel);
}

EXPORT(arrive) void arrive(void)
{
	switch_to(TREE, host, spent);
}

/* These two go around each imported JavaScript function, however it ends. */
EXPORT(depart) uint32_t depart(void)
{
	uint32_t outer = host;

	host = TREE->current;
	calling = 0;
	switch_to(TREE, host, spent);
	return outer;
}

EXPORT(come_back) void come_back(uint32_t outer)
{
	switch_to(TREE, host, spent);
	host = outer;
	calling = 0;
}
