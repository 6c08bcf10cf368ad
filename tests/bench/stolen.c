/*
 * Reads the clock in a loop, on a stack of a given depth, and prints the share of the time that
 * went missing in short gaps: what interrupts cost. Usage: stolen KILOBYTES MILLISECONDS
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* In nanoseconds. A longer gap is another task's turn on the CPU. */
enum { SHORTEST_GAP = 1000, LONGEST_GAP = 300000 };

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static __attribute__((noinline)) double measure(long kilobytes, long milliseconds)
{
	char frame[1000];
	long stolen = 0, ran = 0;

	memset(frame, 1, sizeof(frame));
	__asm__ volatile("" : : "r"(frame) : "memory");
	if (kilobytes > 1)
		return measure(kilobytes - 1, milliseconds) * frame[0];
	for (long last = now(); ran < milliseconds * 1000000;) {
		long gap = now() - last;

		last += gap;
		if (gap < LONGEST_GAP)
			*(gap < SHORTEST_GAP ? &ran : &stolen) += gap;
	}
	return (double)stolen / (double)ran;
}

int main(int argc, char **argv)
{
	return argc != 3 ||
	       printf("%f\n", measure(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10))) < 0;
}
