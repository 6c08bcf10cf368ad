#include "base/parallel.h"

#include "base/vec.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

struct queue {
	const struct parallel_work *work;
	atomic_size_t next;
};

static void *drain(void *argument)
{
	struct queue *queue = argument;

	for (size_t job; (job = queue->next++) < queue->work->jobs;)
		queue->work->run(queue->work->context, job);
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
	struct queue queue = { .work = work };
	AUTO_VEC VEC(pthread_t) threads = { 0 };
	cpu_set_t allowed;
	size_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) ? 1 : CPU_COUNT(&allowed);
	pthread_t thread;

	while (threads.count < MIN(cores, work->jobs) &&
	       !pthread_create(&thread, NULL, drain, &queue))
		vec_push(&threads, thread);
	if (!threads.count)
		drain(&queue);
	vec_each(started, &threads)
		join_ticking(*started, work);
}
