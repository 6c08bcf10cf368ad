/*
 * Three stages that strain different parts of the processor, one after the other.
 * Usage: stages UNITS [PERCENT [PAGES]]. parse, a quarter or so of the work, does PERCENT more than
 * its due. touch causes PAGES page faults.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { UNIT = 100000, SLOTS = 1 << 16, PAGE = 4096 };

static uint32_t slots[SLOTS];

__attribute__((noinline)) static uint64_t hash(uint64_t x, long steps)
{
	for (long i = 0; i < steps; i++)
		x = (x ^ (x >> 29)) * 0x9e3779b97f4a7c15u + 1;
	return x;
}

__attribute__((noinline)) static uint64_t parse(uint64_t x, long steps)
{
	for (long i = 0; i < steps; i++)
		x = (x ^ (x >> 31)) * 0xbf58476d1ce4e5b9u + 3;
	return x;
}

__attribute__((noinline)) static uint64_t count(uint64_t x, long steps)
{
	for (long i = 0; i < steps; i++)
		slots[(x += 0x9e3779b97f4a7c15u) >> 48]++;
	return x + slots[x % SLOTS];
}

__attribute__((noinline)) static void touch(long pages)
{
	size_t size = (pages + 1) * PAGE;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	for (long i = 0; i < pages; i++)
		((volatile char *)memory)[i * PAGE] = 1;
}

int main(int argc, char **argv)
{
	long steps = argc > 1 ? atol(argv[1]) * UNIT : 0;
	long percent = argc > 2 ? atol(argv[2]) : 0;
	uint64_t x = hash(argc, 2 * steps);

	x = parse(x, steps + steps / 100 * percent);
	x = count(x, 2 * steps);
	touch(argc > 3 ? atol(argv[3]) : 0);
	printf("%llx\n", (unsigned long long)x);
	return 0;
}
