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

#ifdef BY_FAULTS
#include <sys/mman.h>

/* For counts that are exact: a page fault stands for each millisecond. */
static inline __attribute__((always_inline)) void spin(long faults)
{
	void *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (; faults; faults--) {
		*(volatile char *)page = 1;
		madvise(page, 1, MADV_DONTNEED);
	}
	munmap(page, 1);
}
#else
static inline __attribute__((always_inline)) void spin(long milliseconds)
{
	for (long end = thread_microseconds() + milliseconds * 1000; thread_microseconds() < end;)
		count_to(200000);
}
#endif

static inline long argument(int argc, char **argv, int index, long fallback)
{
	return index < argc ? strtol(argv[index], NULL, 10) : fallback;
}
