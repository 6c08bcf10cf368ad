/* Spins in `first`, under two callers, until SIGUSR1; then in `second` for ever. */
#include "spin.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t has_moved_on;

static void move_on(int number)
{
	has_moved_on = number;
}

NAMED void first(long steps)
{
	count_to(steps);
}

NAMED void often(void)
{
	first(900000);
	NO_TAIL_CALL();
}

NAMED void seldom(void)
{
	first(300000);
	NO_TAIL_CALL();
}

NAMED void second(void)
{
	count_to(1000000);
}

int main(void)
{
	signal(SIGUSR1, move_on);
	printf("spinning as %d\n", getpid());
	fflush(stdout);
	while (!has_moved_on) {
		often();
		seldom();
	}
	for (;;)
		second();
}
