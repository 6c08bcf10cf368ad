/*
 * Three stages run copies of one loop for 2, 1 and 1 parts of the work. It is full of branches and
 * stores, so it feels a busy machine as real code does. Usage: gated ROUNDS PERCENT, where parse
 * alone does so much more that the whole grows by PERCENT. With no arguments, it is a neighbour
 * that works and rests at random.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ITEMS = 64, HOARD = 64 << 20 };

#define STAGE(name, step)                                                                     \
	__attribute__((noinline, aligned(256))) static uint64_t name(uint64_t x, long rounds) \
	{                                                                                     \
		for (uint32_t items[ITEMS]; rounds-- > 0; x += items[ITEMS / 2]) {            \
			for (int i = 0, at; i < ITEMS; i++) {                                 \
				x = x * 6364136223846793005u + (step);                        \
				for (at = i; at && items[at - 1] > x >> 32; at--)             \
					items[at] = items[at - 1];                            \
				items[at] = x >> 32;                                          \
			}                                                                     \
		}                                                                             \
		return x;                                                                     \
	}

/* The steps differ, or the compiler would merge the three. */
STAGE(load, 3)
STAGE(parse, 5)
STAGE(store, 7)

static _Noreturn void disturb(void)
{
	static char hoard[HOARD];
	char *volatile target = hoard;

	for (srand(getpid());; usleep(rand() % 400000))
		for (int burst = rand() % 30; burst >= 0; burst--)
			memset(target, (int)load(burst, 2000), HOARD);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		disturb();

	long rounds = atol(argv[1]), extra = rounds * atol(argv[2]) / 100;
	uint64_t x = store(parse(load(1, rounds / 2), rounds / 4 + extra), rounds / 4);

	printf("%llx\n", (unsigned long long)x);
	return 0;
}
