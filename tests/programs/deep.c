/* Stacks far beyond the kernel's copy. Usage: deep KIND SIZE MILLISECONDS [thread] */
#include "spin.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const char *kind;
static long size, milliseconds;
static volatile int wakes_parent;

NAMED void work(void)
{
	spin(milliseconds);
}

NAMED void recurse(long depth)
{
	char frame[32];

	__asm__ volatile("" : : "r"(frame) : "memory");
	if (depth > 1)
		recurse(depth - 1);
	else
		work();
	NO_TAIL_CALL();
}

NAMED void ping(long depth);

NAMED void pong(long depth)
{
	ping(depth - 1);
	NO_TAIL_CALL();
}

NAMED void ping(long depth)
{
	if (depth)
		pong(depth);
	else
		work();
	NO_TAIL_CALL();
}

/* Most of the frame is never touched, so the kernel's copy stops inside it. */
NAMED void huge_frame(void (*callee)(void))
{
	char frame[1 << 20];

	__asm__ volatile("" : : "r"(frame) : "memory");
	callee();
	NO_TAIL_CALL();
}

NAMED void work_for_a(void)
{
	if (wakes_parent)
		wakes_parent = kill(getppid(), SIGCONT);
	count_to(size);
}

NAMED void work_for_b(void)
{
	count_to(size + 1);
}

NAMED void caller_a(void)
{
	huge_frame(work_for_a);
	NO_TAIL_CALL();
}

NAMED void caller_b(void)
{
	huge_frame(work_for_b);
	NO_TAIL_CALL();
}

/*
 * A long time under one caller, but for one call under the other while the parent is stopped.
 * A system call between the calls would be where the parent gets the CPU, and sees neither.
 */
NAMED void interlude(void)
{
	for (volatile int call = 0; call < 70; call++) {
		void (*volatile caller)(void) = call == 35 ? caller_b : caller_a;

		if (call == 35)
			kill(getppid(), SIGSTOP);
		wakes_parent = call == 40;
		caller();
	}
}

NAMED void *choose(void *unused)
{
	long end = thread_microseconds() + 1000 * milliseconds;

	if (!strcmp(kind, "recursion"))
		recurse(size);
	if (!strcmp(kind, "mutual"))
		ping(size);
	if (!strcmp(kind, "interlude"))
		interlude();
	if (!strcmp(kind, "frame"))
		huge_frame(work);
	while (!strcmp(kind, "alternate") && thread_microseconds() < end) {
		caller_a();
		caller_b();
	}
	while (!strcmp(kind, "lopsided") && thread_microseconds() < end) {
		for (int i = 0; i < 9; i++)
			caller_a();
		caller_b();
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	kind = argv[1];
	size = argument(argc, argv, 2, 0);
	milliseconds = argument(argc, argv, 3, 0);
	if (argc > 4)
		return pthread_create(&thread, NULL, choose, NULL) || pthread_join(thread, NULL);
	choose(NULL);
	return 0;
}
