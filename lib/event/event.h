/* Events by name, and opening them with an explanation when the kernel refuses. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "sys/sys.h"

struct event {
	char name[48]; /* as the user wrote it */
	uint32_t type;
	uint64_t config;
	uint8_t precision;
	bool exclude_user;
	bool exclude_kernel;
	bool scope_chosen;  /* by a modifier, so it must not be narrowed silently */
	bool kernel_hidden; /* it was narrowed to user code, for lack of privilege */
};

typedef VEC(struct event) event_vec;

/* Whom an event watches. All but a thread need an event for each CPU. */
struct subject {
	enum { SUBJECT_THREAD, SUBJECT_CGROUP, SUBJECT_EVERYTHING } kind;
	int id; /* the tid, or the descriptor of the cgroup's folder, or -1 */
};
#define THREAD(tid) ((struct subject){ SUBJECT_THREAD, (tid) })

/* names.c: append the events of a list like "cycles:u,page-faults". */
MUST_CHECK struct error *event_parse(const char *list, event_vec *events);

/* names.c: an event whose name is known to be good. */
struct event event_named(const char *name);

bool event_is_clock(const struct event *event);
bool event_is_cycles(const struct event *event);

/* open.c: what every use of the event starts from. */
struct perf_event_attr event_attr(const struct event *event);

/*
 * open.c: try the event on bprof itself, narrowing it to user code if it must be.
 * The error's code is ENOENT if this machine does not have the event.
 */
MUST_CHECK struct error *event_probe(struct event *event, bool for_sampling);

/* open.c: the system call. A thread's new threads and children inherit the event if `attr` says so.
 */
int event_try_open(struct perf_event_attr *attr, struct subject subject, int cpu, int group_fd);

/* open.c: the same, explained. The error's code is ESRCH if the thread has ended. */
MUST_CHECK struct error *event_open(const char *name, struct perf_event_attr *attr,
				    struct subject subject, int cpu, int *fd);
