/*
 * marks THREADS [wait]: "worker 1", 2, 3, 4... call marked() 100, 200, 300, 100... times, and the
 * first thread 7 times. Each call writes `watched` once and calls getppid once. With "wait", the
 * threads start, a line is printed, and the work begins when a line has been read.
 */
#include "spin.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 300, MOST_THREADS = 500 };

volatile long watched;
static pthread_barrier_t start;

NAMED void marked(void)
{
	watched = getppid();
}

static void *work(void *argument)
{
	long number = (long)argument;
	char name[16];

	snprintf(name, sizeof(name), "worker %d", (short)number);
	pthread_setname_np(pthread_self(), name);
	pthread_barrier_wait(&start);
	pthread_barrier_wait(&start);
	for (long i = 0; i < 100 * (1 + (number - 1) % 3); i++)
		marked();
	return NULL;
}

/* An entry point that leaves the stack alone, so that its page faults are the same in any run. */
void touch_pages(void);
void touch_pages(void)
{
	static volatile char memory[PAGES][PAGE];

	for (int i = 0; i < PAGES; i++)
		memory[i][0] = 1;
	syscall(SYS_exit, 0);
}

int main(int argc, char **argv)
{
	long count = strtol(argv[1], NULL, 10);
	pthread_t threads[MOST_THREADS];

	pthread_barrier_init(&start, NULL, count + 1);
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, (void *)(i + 1));
	pthread_barrier_wait(&start);
	if (argc > 2 && (puts("ready") < 0 || fflush(stdout) || getchar() == EOF))
		return 1;
	pthread_barrier_wait(&start);
	for (int i = 0; i < 7; i++)
		marked();
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
