/*
 * A shallow stack, and then one of 40 KB: more than the kernel copies where BPF can add the rest.
 * Usage: middling main|thread|fiber MILLISECONDS
 */
#include "spin.h"

#include <pthread.h>
#include <string.h>
#include <ucontext.h>

static long milliseconds;

NAMED void work(void)
{
	spin(milliseconds);
}

NAMED void descend(int kilobytes)
{
	char frame[1000];

	memset(frame, 1, sizeof(frame));
	__asm__ volatile("" : : "r"(frame) : "memory");
	if (kilobytes > 1)
		descend(kilobytes - 1);
	else
		work();
	NO_TAIL_CALL();
}

NAMED void begin(void)
{
	spin(20);
	descend(40);
	NO_TAIL_CALL();
}

static void *in_thread(void *unused)
{
	begin();
	return unused;
}

static int in_fiber(void)
{
	static char stack[256 << 10];
	static ucontext_t fiber, home;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &home;
	makecontext(&fiber, begin, 0);
	return swapcontext(&home, &fiber);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	milliseconds = argument(argc, argv, 2, 0);
	if (!strcmp(argv[1], "thread"))
		return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
	if (!strcmp(argv[1], "fiber"))
		return in_fiber();
	begin();
	return 0;
}
