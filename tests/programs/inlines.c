/* Many short functions, inlined into each other, so that samples fall on many addresses. */
#include "spin.h"

#include <stdint.h>

enum { SIZE = 4096 };

static uint32_t values[SIZE];

static inline uint32_t scramble(uint32_t x)
{
	x = (x ^ x >> 15) * 0x2c1b3c6d;
	return x ^ x >> 12;
}

static inline void exchange(uint32_t *a, uint32_t *b)
{
	uint32_t held = *a;

	*a = *b;
	*b = held;
}

static inline long partition(uint32_t *items, long count)
{
	long low = 0;

	for (long i = 0; i < count - 1; i++)
		if (scramble(items[i]) < scramble(items[count - 1]))
			exchange(&items[i], &items[low++]);
	exchange(&items[low], &items[count - 1]);
	return low;
}

static void sort(uint32_t *items, long count)
{
	if (count < 2)
		return;

	long middle = partition(items, count);

	sort(items, middle);
	sort(items + middle + 1, count - middle - 1);
}

NAMED void shuffle_and_sort(uint32_t seed)
{
	for (uint32_t i = 0; i < SIZE; i++)
		values[i] = scramble(seed + i);
	sort(values, SIZE);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	long end = thread_microseconds() + 1000 * argument(argc, argv, 1, 120);

	for (uint32_t seed = 0; thread_microseconds() < end; seed += SIZE)
		shuffle_and_sort(seed);
	return 0;
}
