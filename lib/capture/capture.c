#include "capture/capture.h"

#include "base/file.h"
#include "capture/child.h"
#include "capture/cpu_times.h"
#include "capture/signals.h"
#include "sys/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define BACKUP_SUFFIX ".old"

enum {
	FIRST_FLUSH = 100 * MILLISECOND, /* doubling from here, for the sake of short runs */
	LONGEST_FLUSH_INTERVAL = 950 * MILLISECOND,
	CHECK_INTERVAL = 100 * MILLISECOND,
};

enum phase { PHASE_DELAY, PHASE_SAMPLING, PHASE_OVER };

struct capture {
	struct capture_options *options;
	struct recorder recorder;
	struct child child;
	struct signals signals;
	struct staged_file file;
	int file_again;
	struct cpu_times times;
	enum phase phase;
	uint64_t launched;
	uint64_t next_flush;
	uint64_t next_check;
};

struct capture *capture_new(struct capture_options *options)
{
	struct capture *capture = NEW(struct capture);

	*capture = (struct capture){ .options = options,
				     .child = CHILD_NONE,
				     .signals.fd = -1,
				     .file = STAGED_FILE_NONE,
				     .file_again = -1 };
	return capture;
}

void capture_free(struct capture *capture)
{
	recorder_close(&capture->recorder);
	child_free(&capture->child);
	signals_release(&capture->signals);
	staged_file_free(&capture->file);
	file_close_at(&capture->file_again);
	free(capture);
}

static struct run *run_of(const struct capture *capture)
{
	return profile_run(&capture->recorder.profile);
}

static struct cpu_split read_cpu_split(const struct capture *capture)
{
	const struct targets *targets = &capture->options->targets;
	const struct rusage *usage = &capture->child.usage;

	if (capture->options->command && !capture->child.pid)
		return (struct cpu_split){
			usage->ru_utime.tv_sec * SECOND + usage->ru_utime.tv_usec * 1000,
			usage->ru_stime.tv_sec * SECOND + usage->ru_stime.tv_usec * 1000
		};
	return cpu_split_read(&capture->recorder.ingest.tasks.processes,
			      targets->pids.count ? &(int_vec){ 0 } : &targets->tids);
}

static void switch_events(struct capture *capture, bool on)
{
	counters_switch(&capture->recorder.counters, on);
	sampler_switch(&capture->recorder.sampler, on);
}

static void mark_beginning(struct capture *capture)
{
	capture->phase = PHASE_SAMPLING;
	run_of(capture)->began = sys_now();
	run_of(capture)->date = sys_date();
	capture->next_flush = run_of(capture)->began + FIRST_FLUSH;
}

static void begin_sampling(struct capture *capture)
{
	capture->times.at_start = read_cpu_split(capture);
	mark_beginning(capture);
	switch_events(capture, true);
}

static void update_totals(struct capture *capture)
{
	struct recorder *recorder = &capture->recorder;

	counters_read(&recorder->counters, &recorder->profile);
	sampler_count_lost(&recorder->sampler);
	cpu_times_update(&capture->times, read_cpu_split(capture), &recorder->profile);
}

static struct error *open_output(struct capture *capture)
{
	const char *path = capture->options->output;
	struct recorder *recorder = &capture->recorder;

	TRY(staged_file_create(&capture->file, path, 0600));
	if (capture->options->read_back) {
		if (!capture->file.temporary)
			return error_with_fix(EINVAL, "name a regular file, or use bprof record",
					      "cannot report from %s", path);
		capture->file_again = fcntl(capture->file.fd, F_DUPFD_CLOEXEC, 0);
	}
	TRY(store_writer_open(capture->file.fd, path, &recorder->writer));
	return store_flush(recorder->writer, &recorder->profile);
}

static char *describe_command(char *const *command)
{
	buffer text = { 0 };

	for (; *command; command++)
		buffer_printf(&text, !**command || strpbrk(*command, " \t\n") ? "%s'%s'" : "%s%s",
			      text.count ? " " : "", *command);
	return buffer_string(&text);
}

static struct error *launch(struct capture *capture)
{
	struct recorder *recorder = &capture->recorder;
	bool at_once = !capture->options->delay;

	counters_add(&recorder->counters, capture->child.pid, at_once);
	TRY(sampler_add(&recorder->sampler, capture->child.pid,
			WATCH_SAMPLES | WATCH_AT_EXEC | (at_once ? WATCH_START_AT_EXEC : 0)));
	if (at_once)
		mark_beginning(capture);
	return child_release(&capture->child);
}

struct error *capture_start(struct capture *capture)
{
	struct capture_options *options = capture->options;
	struct recorder *recorder = &capture->recorder;

	TRY(options->command ? child_fork(&capture->child, options->command)
			     : targets_check(&options->targets));
	TRY(signals_catch(&capture->signals));
	sys_raise_file_limit();
	TRY(recorder_open(recorder, &options->sampling, options->raw));

	AUTO_FREE char *subject = options->command ? describe_command(options->command)
						   : targets_describe(&options->targets);

	run_of(capture)->command = profile_intern(&recorder->profile, subject);
	run_of(capture)->traits |= options->command ? 0 : RUN_ATTACHED;
	TRY(open_output(capture));
	TRY(staged_file_check_backup(&capture->file, BACKUP_SUFFIX));
	TRY(options->command ? launch(capture) : attach(recorder, &options->targets));
	capture->launched = sys_now();
	return staged_file_place(&capture->file, BACKUP_SUFFIX);
}

struct capture_status capture_status(const struct capture *capture)
{
	const struct run *run = run_of(capture);

	return (struct capture_status){
		.elapsed = capture->phase == PHASE_SAMPLING ? sys_now() - run->began
			   : run->wall == NOT_MEASURED	    ? 0
							    : run->wall,
		.samples = capture->recorder.samples,
		.bytes = store_bytes_written(capture->recorder.writer),
	};
}

static void clear_status(const struct capture *capture)
{
	capture->options->show_status(capture->options->context, NULL);
}

/* Returns whether the recording is to end. */
static bool handle_signals(struct capture *capture)
{
	struct signal_news news = signals_take(&capture->signals, capture->child.pid);

	if (news.suspended) {
		clear_status(capture);
		signals_suspend();
	}

	/* A launched program decides for itself what an interrupt means. */
	return capture->options->command ? news.child_changed && child_reap(&capture->child)
					 : news.asked_to_stop;
}

/* When the current phase ends by the clock. */
static uint64_t deadline(const struct capture *capture)
{
	if (capture->phase == PHASE_DELAY)
		return capture->launched + capture->options->delay;
	return capture->options->duration ? run_of(capture)->began + capture->options->duration
					  : UINT64_MAX;
}

/* Returns whether the recording is to end. */
static bool keep_schedule(struct capture *capture, uint64_t now)
{
	const struct capture_options *options = capture->options;

	if (now >= deadline(capture)) {
		if (capture->phase == PHASE_SAMPLING)
			return true;
		begin_sampling(capture);
	}
	if (capture->phase == PHASE_SAMPLING && now >= capture->next_flush) {
		run_of(capture)->wall = now - run_of(capture)->began;
		capture->next_flush = now + MIN(run_of(capture)->wall, LONGEST_FLUSH_INTERVAL);
		update_totals(capture);
		recorder_flush(&capture->recorder);
	}
	if (now < capture->next_check)
		return false;
	capture->next_check = now + CHECK_INTERVAL;

	struct capture_status status = capture_status(capture);

	options->show_status(options->context, &status);
	return !options->command && targets_have_ended(&options->targets);
}

static void warn_of_survivors(struct capture *capture)
{
	struct proc_stat stat;

	map_each(process, &capture->recorder.ingest.tasks.processes) {
		pid_t pid = (pid_t)process->key;

		if (!proc_live_thread(pid) || !proc_process_stat(pid, &stat))
			continue;
		profile_warn(
			&capture->recorder.profile, "child-still-running",
			"keep it in the foreground, or attach to it with -p",
			"the recording ended with the program, but its child %d (%s) still runs",
			pid, stat.name);
		return;
	}
}

static void warn_of_small_copies(struct recorder *recorder)
{
	const struct sampler *sampler = &recorder->sampler;
	size_t size = sampler_copy_size(sampler->deepest_step);

	if (sampler->deepest_step && sampling_copies_stacks(&sampler->sampling))
		profile_warn(&recorder->profile, "small-stack-copies",
			     "sample slower, or raise ulimit -l",
			     "to keep up, as little as %zu KB of each stack was copied; deeper "
			     "stacks may be cut",
			     size / 1024);
}

static void end_sampling(struct capture *capture)
{
	struct recorder *recorder = &capture->recorder;
	bool had_begun = capture->phase == PHASE_SAMPLING;
	bool has_exited = capture->options->command && !capture->child.pid;

	run_of(capture)->wall = had_begun ? sys_now() - run_of(capture)->began : 0;
	capture->phase = PHASE_OVER;
	switch_events(capture, false);
	recorder_drain(recorder);
	if (has_exited)
		capture->times.latest = (struct cpu_split){ 0 };
	update_totals(capture);

	/* For a whole life the kernel's own account is better: it outlasts a set-id exec. */
	if (has_exited && !capture->options->delay) {
		run_of(capture)->user = capture->times.latest.user;
		run_of(capture)->system = capture->times.latest.system;
	}
	if (!had_begun)
		profile_warn(&recorder->profile, "ended-in-delay", "use a shorter --delay",
			     "the run ended before the delay did");
	if (has_exited)
		warn_of_survivors(capture);
	warn_of_small_copies(recorder);
	sampler_stop(&recorder->sampler);
	counters_give_up(&recorder->counters);
}

struct error *capture_run(struct capture *capture)
{
	struct recorder *recorder = &capture->recorder;
	struct pollfd watched[] = { { .fd = capture->signals.fd, .events = POLLIN },
				    { .fd = recorder->sampler.rings.poll_fd, .events = POLLIN } };

	while (!recorder->write_failure && !keep_schedule(capture, sys_now())) {
		uint64_t now = sys_now(), left = deadline(capture) - MIN(now, deadline(capture));

		poll(watched, COUNT_OF(watched),
		     (int)(MIN(left + MILLISECOND, recorder_patience(recorder)) / MILLISECOND));
		if (watched[0].revents && handle_signals(capture))
			break;
		recorder_drain(recorder);
	}
	end_sampling(capture);
	clear_status(capture);
	recorder_flush(recorder);
	return TAKE(recorder->write_failure);
}

struct error *capture_finish(struct capture *capture)
{
	struct recorder *recorder = &capture->recorder;

	/* The samples are safe, and a report can name them, so from here Ctrl-C may cut in. */
	if (!capture_program_runs(capture))
		signals_release(&capture->signals);
	if (!capture->options->raw)
		ingest_finish(&recorder->ingest.binaries, &recorder->ingest.by_stack,
			      capture->options->naming);
	run_of(capture)->traits |= RUN_FINISHED;
	TRY(store_flush(recorder->writer, &recorder->profile));
	return staged_file_close(&capture->file);
}

bool capture_program_runs(const struct capture *capture)
{
	return capture->child.pid && capture->child.is_released;
}

int capture_wait(struct capture *capture)
{
	struct pollfd watched = { .fd = capture->signals.fd, .events = POLLIN };

	while (capture_program_runs(capture) && !child_reap(&capture->child)) {
		poll(&watched, 1, -1);
		handle_signals(capture);
	}
	return capture->child.exit_status;
}

const struct profile *capture_profile(const struct capture *capture)
{
	return &capture->recorder.profile;
}

int capture_file(const struct capture *capture)
{
	return capture->file_again;
}
