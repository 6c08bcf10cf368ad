#include "base/parallel.h"

#include "base/vec.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

struct queue {
	const struct parallel_work *work;
	size_t cores;
	atomic_size_t next;
	atomic_size_t threads; /* that have worked on it */
};

static atomic_size_t busy_cores;
static _Thread_local bool has_core;

static size_t count_cores(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) ? 1 : CPU_COUNT(&allowed);
}

size_t parallel_shares(void)
{
	return 8 * count_cores();
}

static void *help(void *argument);

static bool start_helper(struct queue *queue, pthread_t *thread)
{
	if (queue->next >= queue->work->jobs || queue->threads >= queue->work->jobs)
		return false;
	if (busy_cores++ < queue->cores && !pthread_create(thread, NULL, help, queue)) {
		queue->threads++;
		return true;
	}
	busy_cores--;
	return false;
}

/* On a core that was counted as busy, and is given up. */
static void *help(void *argument)
{
	struct queue *queue = argument;
	AUTO_VEC VEC(pthread_t) helpers = { 0 };
	pthread_t thread;

	has_core = true;
	for (size_t job; (job = queue->next++) < queue->work->jobs;) {
		while (start_helper(queue, &thread))
			vec_push(&helpers, thread);
		queue->work->run(queue->work->context, job);
	}
	has_core = false;
	busy_cores--;
	vec_each(helper, &helpers)
		pthread_join(*helper, NULL);
	return NULL;
}

static void join_ticking(pthread_t thread, const struct parallel_work *work)
{
	for (;;) {
		struct timespec until;

		clock_gettime(CLOCK_REALTIME, &until);
		until.tv_nsec += (long)SECOND / 10;
		until.tv_sec += until.tv_nsec / (long)SECOND;
		until.tv_nsec %= (long)SECOND;
		if (pthread_timedjoin_np(thread, NULL, &until) != ETIMEDOUT)
			return;
		work->tick(work->context);
	}
}

void parallel_run(const struct parallel_work *work)
{
	if (!work->jobs)
		return;

	struct queue queue = { work, work->jobs > 1 ? count_cores() : 1, .threads = 1 };
	bool is_nested = has_core;
	pthread_t thread;

	busy_cores += !is_nested;
	if (work->tick && !pthread_create(&thread, NULL, help, &queue))
		join_ticking(thread, work);
	else
		help(&queue);
	busy_cores += is_nested;
	has_core = is_nested;
}
