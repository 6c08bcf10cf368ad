/* Threads and processes coming and going. The first argument picks a pattern. */
#include "spin.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;
static long count, milliseconds;
static pthread_barrier_t barrier;

NAMED void in_parent(void)
{
	spin(milliseconds);
}

NAMED void in_child(void)
{
	spin(milliseconds);
	NO_TAIL_CALL();
}

NAMED void *in_thread(void *name)
{
	if (name)
		prctl(PR_SET_NAME, name);
	spin(milliseconds);
	return NULL;
}

static void announce(void)
{
	printf("ready\n");
	fflush(stdout);
}

static pthread_t start(void *(*body)(void *), void *data)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 16);
	if (pthread_create(&thread, &small, body, data))
		abort();
	return thread;
}

static void *execute(void *unused)
{
	execv(arguments[0], arguments);
	return unused;
}

static void *wait_then_spin(void *unused)
{
	pthread_barrier_wait(&barrier);
	return in_thread(unused);
}

/* One page fault each, and no need of much CPU time from anyone. */
static void *wait_then_fault(void *unused)
{
	volatile char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	pthread_barrier_wait(&barrier);
	*page = 1;
	return unused;
}

/* Each thread starts the next, so only inheritance can keep up with them. */
static void *relay(void *name)
{
	usleep(10000);
	in_thread(name);
	pthread_detach(start(relay, name));
	return NULL;
}

static void crowd(int waits_for_input)
{
	pthread_t threads[count];

	pthread_barrier_init(&barrier, NULL, count + 1);
	for (long i = 0; i < count; i++)
		threads[i] = start(milliseconds ? wait_then_spin : wait_then_fault, NULL);
	announce();
	if (waits_for_input)
		getchar();
	pthread_barrier_wait(&barrier);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void children(int executes)
{
	for (long i = 0; i < count; i++) {
		if (fork() == 0) {
			if (executes)
				execute(NULL);
			in_child();
			_exit(0);
		}
		wait(NULL);
	}
}

/* Usage: tasks PATTERN COUNT MILLISECONDS [COMMAND...] */
int main(int argc, char **argv)
{
	const char *pattern = argv[1];

	count = argument(argc, argv, 2, 1);
	milliseconds = argument(argc, argv, 3, 100);
	arguments = argv + 4;
	if (!strcmp(pattern, "named")) {
		pthread_t first = start(in_thread, "first"),
			  second = start(in_thread, argc > 4 ? argv[4] : "second");

		announce();
		pthread_join(first, NULL);
		pthread_join(second, NULL);
	} else if (!strcmp(pattern, "crowd") || !strcmp(pattern, "waiting-crowd")) {
		crowd(*pattern == 'w');
	} else if (!strcmp(pattern, "relay")) {
		for (char **name = arguments; *name; name++)
			start(relay, *name);
		announce();
		pthread_exit(NULL);
	} else if (!strcmp(pattern, "leader-exit")) {
		start(in_thread, NULL);
		announce();
		getchar();
		pthread_exit(NULL);
	} else if (!strcmp(pattern, "fork") || !strcmp(pattern, "spawn")) {
		children(*pattern == 's');
	} else if (!strcmp(pattern, "daemon") && fork() == 0) {
		printf("%d\n", getpid());
		fclose(stdout);
		fclose(stderr);
		in_child();
	} else if (!strncmp(pattern, "exec", 4)) {
		in_parent();
		if (!strcmp(pattern, "exec-from-thread"))
			pthread_join(start(execute, NULL), NULL);
		if (strcmp(pattern, "exec-after-vfork") != 0 || vfork() == 0) /* NOLINT */
			execute(NULL);					      /* NOLINT */
		wait(NULL);
	}
	return 0;
}
