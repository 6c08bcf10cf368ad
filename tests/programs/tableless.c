/* Built without unwind tables: shapes of code in which no simple path leads to a return. */
#include "spin.h"

static volatile long sink;

static NAMED void leaf(long steps)
{
	count_to(steps);
}

/* gcc does not align the stack for a callee that it knows not to need it. */
NAMED void calls_unaligned(long steps)
{
	leaf(steps);
	sink++;
}

NAMED void switches(long steps)
{
	for (long i = 0;; i++) {
		switch ((i + sink) & 7) {
		case 0:
			sink += 8;
			break;
		case 1:
			sink *= 9;
			break;
		case 2:
			sink ^= 16;
			break;
		case 3:
			sink -= 24;
			break;
		case 4:
			sink |= 32;
			break;
		default:
			if (i > steps)
				return;
		}
	}
}

NAMED _Noreturn void die(long steps)
{
	count_to(steps);
	exit(0);
}

NAMED void check(long steps)
{
	if (steps)
		die(steps);
	sink++;
}

NAMED void last_words(long steps)
{
	check(steps);
	sink++;
}

int main(int argc, char **argv)
{
	long steps = argument(argc, argv, 1, 200000000);

	calls_unaligned(steps);
	switches(steps / 10);
	last_words(steps);
	return 1;
}
