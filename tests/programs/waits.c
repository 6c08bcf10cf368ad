/*
 * Threads that wait in known ways. Each phase prints what the thread itself measured of it:
 * "NAME TID ELAPSED ON_A_CPU QUEUED", in nanoseconds.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define MS 1000000

struct times {
	int64_t elapsed, on_cpu, queued;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t work_to_do;
static int there[2], back[2];
static volatile long sink;

static int64_t clock_of(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t queued(void)
{
	char text[100] = "";
	int fd = open("/proc/thread-self/schedstat", O_RDONLY);

	if (read(fd, text, sizeof(text) - 1) <= 0)
		exit(77);
	close(fd);
	return atoll(strchr(text, ' '));
}

/* All three of one moment: the thread may be preempted between any two. */
static struct times now(void)
{
	for (;;) {
		int64_t before = queued();
		struct times times = { clock_of(CLOCK_MONOTONIC), clock_of(CLOCK_THREAD_CPUTIME_ID),
				       queued() };

		if (times.queued == before)
			return times;
	}
}

static void tell(const char *name, struct times began)
{
	struct times ended = now();

	printf("%s %d %ld %ld %ld\n", name, gettid(), ended.elapsed - began.elapsed,
	       ended.on_cpu - began.on_cpu, ended.queued - began.queued);
	fflush(stdout);
}

#define PHASE(name, ...)                    \
	({                                  \
		struct times began = now(); \
		name(__VA_ARGS__);          \
		tell(#name, began);         \
	})

static APART void work(int64_t length)
{
	for (int64_t end = clock_of(CLOCK_MONOTONIC) + length; clock_of(CLOCK_MONOTONIC) < end;)
		for (int i = 0; i < 2000; i++)
			sink++;
}

static APART void rest(int64_t length)
{
	struct timespec time = { length / 1000000000, length % 1000000000 };

	if (nanosleep(&time, NULL))
		exit(errno);
}

/* Also prints the time inside `rest` as "rest", of which only the first figure is measured. */
static APART void split(int rounds, int64_t round)
{
	int64_t rested = 0;

	for (int i = 0; i < rounds; i++) {
		work(round * 3 / 10);
		rested -= clock_of(CLOCK_MONOTONIC);
		rest(round * 7 / 10);
		rested += clock_of(CLOCK_MONOTONIC);
	}
	printf("rest %d %ld 0 0\n", gettid(), rested);
}

static APART void contend(void)
{
	sink += pthread_mutex_lock(&lock);
	sink += pthread_mutex_unlock(&lock);
}

static APART void receive(void)
{
	char byte;

	sink += read(there[0], &byte, 1);
}

/* No prologue tells the size of this frame. */
static APART void doze(void)
{
	struct pollfd none[30 + sink % 2];

	sink += poll(none, 0, 300);
}

static APART void reap(void)
{
	pid_t child = fork();

	if (!child)
		_exit(poll(NULL, 0, 300));
	sink += waitpid(child, NULL, 0);
}

static APART void descend(int depth)
{
	volatile char room[1000];

	room[0] = 0;
	depth ? descend(depth - 1) : rest(300 * MS);
	sink += room[0];
}

static APART void *idle(void *unused)
{
	while (!sem_wait(&work_to_do))
		;
	return unused;
}

static APART void echo(long rounds, int from, int to)
{
	for (char byte = 0; rounds--;)
		if (write(to, &byte, 1) != 1 || read(from, &byte, 1) != 1)
			exit(1);
}

static void *run(void *argument)
{
	const char *role = argument;

	pthread_setname_np(pthread_self(), role);
	if (!strcmp(role, "contend"))
		PHASE(contend);
	else if (!strcmp(role, "receive"))
		PHASE(receive);
	else if (!strcmp(role, "doze"))
		PHASE(doze);
	else if (!strcmp(role, "reap"))
		PHASE(reap);
	else if (!strcmp(role, "descend"))
		PHASE(descend, 200);
	else if (!strcmp(role, "work"))
		PHASE(work, 400 * MS);
	else
		PHASE(echo, atol(role), there[0], back[1]);
	return NULL;
}

static void *become(void *program)
{
	execl(program, program, "split", "10", "10000", "0", NULL);
	exit(1);
}

static pthread_t start(void *(*function)(void *), const char *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, (void *)argument))
		exit(1);
	return thread;
}

static void wait_in_every_way(void)
{
	static const char *const roles[] = { "contend", "receive", "doze", "reap", "descend" };
	pthread_t threads[5];

	pthread_mutex_lock(&lock);
	for (int i = 0; i < 5; i++)
		threads[i] = start(run, roles[i]);
	PHASE(rest, 300 * MS);
	pthread_mutex_unlock(&lock);
	sink += write(there[1], "", 1);
	for (int i = 0; i < 5; i++)
		pthread_join(threads[i], NULL);
}

static void keep_to_one_cpu(void)
{
	cpu_set_t one = { 0 };

	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
}

/* A thread of the lowest rank cannot push a busy one aside when it wakes. */
static void wake_in_a_crowd(void)
{
	keep_to_one_cpu();

	pthread_t threads[] = { start(run, "work"), start(run, "work"), start(run, "work") };

	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	PHASE(split, 60, MS);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];

	if (argc < 2 || pipe(there) || pipe(back) || sem_init(&work_to_do, 0, 0))
		return 2;
	if (!strcmp(mode, "split")) { /* ROUNDS MICROSECONDS IDLE_THREADS */
		for (int i = atoi(argv[4]); i > 0; i--)
			start(idle, NULL);
		PHASE(split, atoi(argv[2]), atol(argv[3]) * 1000);
	} else if (!strcmp(mode, "reasons")) {
		wait_in_every_way();
	} else if (!strcmp(mode, "crowd")) {
		wake_in_a_crowd();
	} else if (!strcmp(mode, "echo")) { /* ROUNDS [after a line of input] */
		keep_to_one_cpu();

		if (argc > 3 && (puts("ready") < 0 || fflush(stdout) || getchar() == EOF))
			return 1;

		pthread_t partner = start(run, argv[2]);

		PHASE(echo, atol(argv[2]), back[0], there[1]);
		pthread_join(partner, NULL);
	} else if (!strcmp(mode, "exec")) {
		PHASE(rest, 100 * MS);
		pthread_join(start(become, argv[0]), NULL);
	} else if (!strcmp(mode, "secret")) {
		prctl(PR_SET_DUMPABLE, 0);
		rest(200 * MS);
	} else if (!strcmp(mode, "asleep")) { /* until its input ends */
		start(idle, NULL);
		there[0] = STDIN_FILENO;
		PHASE(rest, 10 * MS);
		receive();
	}
	return 0;
}
