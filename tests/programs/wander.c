/* For ever, goes 40 calls deep along a path that it has not taken before. */
#include "spin.h"

static void left(int depth);
static void right(int depth);

static NAMED void arrive(void)
{
	count_to(50000);
}

static inline __attribute__((always_inline)) void go_on(int depth)
{
	if (!depth)
		arrive();
	else if (random() & 1)
		left(depth - 1);
	else
		right(depth - 1);
}

static NAMED void left(int depth)
{
	go_on(depth);
	__asm__ volatile("nop"); /* or the two would be folded into one */
}

static NAMED void right(int depth)
{
	go_on(depth);
	NO_TAIL_CALL();
}

int main(void)
{
	for (;;)
		go_on(40);
}
