/* Functions that are nearly all prologue and epilogue. The argument is the number of rounds. */
#include "spin.h"

static volatile long sink;

NAMED void leaf(void)
{
	sink++;
}

NAMED void leaf_with_frame(void)
{
	volatile long local[8];

	local[sink & 7] = sink;
}

NAMED void may_leave_early(long round)
{
	if (round & 1) {
		leaf();
		sink += round;
	}
}

NAMED void large_frame(long round)
{
	char local[520];

	__asm__ volatile("" : : "r"(local) : "memory");
	may_leave_early(round);
	NO_TAIL_CALL();
}

NAMED void ends_in_jump(long round)
{
	large_frame(round);
	leaf_with_frame();
}

NAMED void rounds(long count)
{
	for (long round = 0; round < count; round++)
		ends_in_jump(round);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	rounds(argument(argc, argv, 1, 100000));
	return 0;
}
