#include "event/event.h"

#include "base/file.h"
#include "sys/proc.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct perf_event_attr event_attr(const struct event *event)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = event->type,
		.config = event->config,
		.precise_ip = event->precision,
		.exclude_user = event->exclude_user,
		.exclude_kernel = event->exclude_kernel,
		.exclude_callchain_kernel = event->exclude_kernel,
		.exclude_hv = event->exclude_kernel,
		.disabled = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

static struct error *not_permitted(const char *name, const struct perf_event_attr *attr,
				   struct subject subject, int code)
{
	pid_t tid = subject.kind == SUBJECT_THREAD ? subject.id : 0;
	long paranoid = proc_kernel_setting("perf_event_paranoid", 2);
	long owner = tid > 0 ? proc_status_field(tid, "Uid") : -1;

	/* The kernel's own checks answer EACCES; container runtimes answer EPERM. */
	if (code == EPERM && proc_status_field(getpid(), "Seccomp") > 0)
		return error_with_fix(
			code,
			"allow perf_event_open in the seccomp profile; with Docker, add "
			"--cap-add PERFMON",
			"a seccomp filter forbids perf_event_open");
	if (paranoid > 2)
		return error_with_fix(
			EACCES, "run: sudo sysctl kernel.perf_event_paranoid=2",
			"the kernel lets only root profile: kernel.perf_event_paranoid is %ld",
			paranoid);
	if (paranoid > 0 && subject.kind != SUBJECT_THREAD)
		return error_with_fix(
			EACCES, "run as root, or run: sudo sysctl kernel.perf_event_paranoid=0",
			"cannot watch other users' programs: kernel.perf_event_paranoid is %ld",
			paranoid);
	if (paranoid > 1 && !attr->exclude_kernel)
		return error_with_fix(
			EACCES, "run as root, or run: sudo sysctl kernel.perf_event_paranoid=1",
			"cannot watch %s inside the kernel: kernel.perf_event_paranoid is %ld",
			name, paranoid);
	if (owner >= 0 && owner != geteuid())
		return error_with_fix(EACCES, "run bprof as that user, or as root",
				      "cannot attach to %d: it belongs to user %ld", tid, owner);
	if (tid > 0)
		return error_with_fix(
			EACCES, "run bprof as root",
			"cannot attach to %d: it is set-id or has made itself undumpable", tid);
	return error_with_fix(EACCES, "allow perf events in the SELinux or AppArmor policy",
			      "a security policy forbids opening %s", name);
}

static struct error *refusal(const char *name, const struct perf_event_attr *attr,
			     struct subject subject, int code)
{
	switch (code) {
	case EACCES:
	case EPERM:
		return not_permitted(name, attr, subject, code);
	case ENOENT:
	case ENODEV:
	case ENXIO:
	case EOPNOTSUPP:
		return error_with_fix(
			ENOENT, "leave out -e; or, in a virtual machine, turn on its virtual PMU",
			"this machine has no counter for %s", name);
	case ENOSYS:
		return error_with_fix(
			code,
			"use a kernel with CONFIG_PERF_EVENTS, outside gVisor or a seccomp sandbox",
			"this kernel has no perf_event_open");
	case ESRCH:
		return error_with_fix(code, "check the id with ps", "there is no thread %d",
				      subject.id);
	case EBUSY:
		return error_with_fix(code, "stop the other profiler",
				      "cannot open %s: another program holds the counters", name);
	default:
		errno = code;
		return error_from_errno("the kernel refuses to open %s", name);
	}
}

int event_try_open(struct perf_event_attr *attr, struct subject subject, int cpu, int group_fd)
{
	attr->inherit &= subject.kind == SUBJECT_THREAD;
	return sys->perf_event_open(attr, subject.id, cpu, group_fd,
				    subject.kind == SUBJECT_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
}

struct error *event_open(const char *name, struct perf_event_attr *attr, struct subject subject,
			 int cpu, int *fd)
{
	*fd = event_try_open(attr, subject, cpu, -1);
	return *fd < 0 ? refusal(name, attr, subject, errno) : NULL;
}

/* Without the kernel's share these would always read 0. */
static bool happens_only_in_kernel(const struct event *event)
{
	return event->type == PERF_TYPE_SOFTWARE &&
	       (event->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		event->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

static struct error *try_once(const struct event *event, bool for_sampling)
{
	struct perf_event_attr attr = event_attr(event);
	AUTO_CLOSE int fd = -1;

	attr.sample_period = for_sampling ? 1000000 : 0;
	return event_open(event->name, &attr, THREAD(0), -1, &fd);
}

struct error *event_probe(struct event *event, bool for_sampling)
{
	struct error *error = try_once(event, for_sampling);

	if (!error || error->code != EACCES || event->scope_chosen || happens_only_in_kernel(event))
		return error;
	error_free(error);
	event->exclude_kernel = event->kernel_hidden = true;
	return try_once(event, for_sampling);
}
