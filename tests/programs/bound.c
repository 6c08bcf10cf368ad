/* Three loops that a processor runs very differently, for the same time each. */
#include "spin.h"

#include <stdint.h>

enum { SLOTS = 1 << 26, STEPS = 20000 }; /* 256 MB: beyond any cache */

static uint64_t state = 1;

static inline __attribute__((always_inline)) uint64_t random_bits(void)
{
	state = state * 6364136223846793005U + 1442695040888963407U;
	return state >> 33;
}

NAMED uint32_t chase(const uint32_t *next, uint32_t at)
{
	for (int i = 0; i < STEPS; i++)
		at = next[at];
	return at;
}

NAMED void toss(void)
{
	for (int i = 0; i < STEPS; i++)
		if (random_bits() & 1)
			__asm__ volatile("nop");
}

NAMED void steady(void)
{
	count_to(STEPS);
}

int main(void)
{
	uint32_t *next = malloc(SLOTS * sizeof(*next)), at = 0;

	/* A generator of full period, so the chase comes by every slot. */
	for (uint32_t slot = 0; slot < SLOTS; slot++)
		next[slot] = (slot * 1664525 + 1013904223) % SLOTS;
	for (int loop = 0; loop < 3; loop++) {
		for (long end = thread_microseconds() + 500000; thread_microseconds() < end;) {
			if (loop == 0)
				at = chase(next, at);
			else if (loop == 1)
				toss();
			else
				steady();
		}
	}
	return at == SLOTS;
}
