/* Burns a known amount of the calling thread's CPU time, in the caller's own frame. */
#pragma once

#include <stdlib.h>
#include <time.h>

/* A function that is really called and really returns, so that its caller keeps a frame. */
#define NAMED __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static inline __attribute__((always_inline)) long thread_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void count_to(long steps)
{
	for (long i = 0; i < steps; i++)
		__asm__ volatile("" : "+r"(i));
}

static inline __attribute__((always_inline)) void spin(long milliseconds)
{
	for (long end = thread_microseconds() + milliseconds * 1000; thread_microseconds() < end;)
		count_to(200000);
}

static inline long argument(int argc, char **argv, int index, long fallback)
{
	return index < argc ? strtol(argv[index], NULL, 10) : fallback;
}
