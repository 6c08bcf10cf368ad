/*
 * What regions cost, and how true they are.
 * cost:  prints the nanoseconds of the first mark, of a pair, of the thread's own CPU time in a
 *        pair, and of two looks at the clock.
 * brief: alternates regions of 100 microseconds with other work, and prints their true time.
 */
#include <bprof.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { PAIRS = 3000000, BRIEF_REGIONS = 20000, BRIEF = 100000 };

/* In nanoseconds. A longer gap between two looks at the clock is another task's turn on the CPU. */
enum { LONGEST_GAP = 200000 };

static inline __attribute__((always_inline)) long read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static inline __attribute__((always_inline)) long now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

static void cost(void)
{
	long began = now();

	bprof_region_begin("first");
	bprof_region_end();

	long ready = now(), cpu_before = read_clock(CLOCK_THREAD_CPUTIME_ID);

	for (int i = 0; i < PAIRS; i++) {
		bprof_region_begin("tests::a_name_of_the_usual_length");
		bprof_region_end();
	}

	long cpu = read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_before, marked = now();

	for (int i = 0; i < 2 * PAIRS; i++)
		now();
	printf("%ld %ld %ld %ld\n", ready - began, (marked - ready) / PAIRS, cpu / PAIRS,
	       (now() - marked) / PAIRS);
}

static __attribute__((noinline)) long inside(void)
{
	long spent = 0;

	for (long before = now(), time; spent < BRIEF; before = time) {
		time = now();
		spent += time - before < LONGEST_GAP ? time - before : 0;
	}
	return spent;
}

static __attribute__((noinline)) void outside(void)
{
	for (long end = now() + BRIEF; now() < end;)
		;
}

static void brief(void)
{
	long total = 0;

	for (int i = 0; i < BRIEF_REGIONS; i++) {
		bprof_region_begin("brief");
		total += inside();
		bprof_region_end();
		outside();
	}
	printf("%ld\n", total);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "brief"))
		brief();
	else
		cost();
	return 0;
}
