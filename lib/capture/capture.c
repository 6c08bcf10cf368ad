#include "capture/capture.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/child.h"
#include "capture/cpu_times.h"
#include "capture/signals.h"
#include "capture/system.h"
#include "ingest/forget.h"
#include "sys/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define BACKUP_SUFFIX ".old"

enum {
	FIRST_FLUSH = 100 * MILLISECOND, /* doubling from here, for the sake of short runs */
	LONGEST_FLUSH_INTERVAL = 950 * MILLISECOND,
	CROWD_PER_CPU = 16,
	CHECK_INTERVAL = 100 * MILLISECOND,
};

enum phase { PHASE_DELAY, PHASE_SAMPLING, PHASE_OVER };

struct capture {
	struct capture_options *options;
	struct recorder recorder;
	struct child child;
	struct system_scope system;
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
				     .system = SYSTEM_SCOPE_NONE,
				     .signals.fd = -1,
				     .file = STAGED_FILE_NONE,
				     .file_again = -1 };
	return capture;
}

void capture_free(struct capture *capture)
{
	sources_call(&capture->options->sources, free);
	vec_free(&capture->options->sources);
	recorder_close(&capture->recorder);
	system_scope_close(&capture->system);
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

static bool subject_has_exited(const struct capture *capture)
{
	return capture->options->command && !captures_system(capture->options) &&
	       !capture->child.pid;
}

static bool read_cpu_split(const struct capture *capture, struct cpu_split *split)
{
	const struct targets *targets = &capture->options->targets;

	if (captures_system(capture->options))
		return system_cpu_split(&capture->system, split);
	*split = subject_has_exited(capture)
			 ? cpu_split_of_usage(&capture->child.usage)
			 : cpu_split_read(&capture->recorder.ingest.tasks.processes,
					  targets->pids.count ? &(int_vec){ 0 } : &targets->tids);
	return true;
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
	sources_call(&capture->recorder.sources, begin);
}

static void begin_sampling(struct capture *capture)
{
	read_cpu_split(capture, &capture->times.at_start);
	mark_beginning(capture);
	switch_events(capture, true);
}

static void update_totals(struct capture *capture)
{
	struct recorder *recorder = &capture->recorder;
	struct cpu_split split;

	counters_read(&recorder->counters, &recorder->profile);
	sampler_count_gaps(&recorder->sampler);
	if (read_cpu_split(capture, &split))
		cpu_times_update(&capture->times, split, &recorder->profile);
}

static struct error *open_output(struct capture *capture)
{
	const char *path = capture->options->output;
	struct recorder *recorder = &capture->recorder;

	if (!path)
		return NULL;
	if (capture->options->read_back) {
		if (!capture->file.temporary)
			return error_with_fix(EINVAL, "name a regular file, or use bprof record",
					      "cannot report from %s", path);
		capture->file_again = fcntl(capture->file.fd, F_DUPFD_CLOEXEC, 0);
	}
	TRY(store_writer_open(capture->file.fd, path, &recorder->writer));
	TRY(store_flush(recorder->writer, &recorder->profile));
	return staged_file_check_backup(&capture->file, BACKUP_SUFFIX);
}

static char *describe_subject(const struct capture_options *options)
{
	buffer text = { 0 };

	if (captures_system(options))
		return options->cgroup ? string_format("cgroup %s", options->cgroup)
				       : string_copy("the whole system");
	if (!options->command)
		return targets_describe(&options->targets);
	for (char *const *word = options->command; *word; word++)
		text_add_word(&text, *word);
	return buffer_string(&text);
}

static struct error *watch_child(struct capture *capture)
{
	struct recorder *recorder = &capture->recorder;
	struct subject child = THREAD(capture->child.pid);
	bool at_once = !capture->options->delay;

	counters_add(&recorder->counters, child, -1, at_once);
	TRY(recorder_watch(recorder, child,
			   WATCH_SAMPLES | WATCH_AT_EXEC | (at_once ? WATCH_START_AT_EXEC : 0)));
	if (at_once)
		mark_beginning(capture);
	return NULL;
}

static struct error *watch_subject(struct capture *capture)
{
	const struct capture_options *options = capture->options;

	if (captures_system(options))
		TRY(system_watch(&capture->recorder, &capture->system));
	else if (options->command)
		return watch_child(capture);
	else
		TRY(attach(&capture->recorder, &options->targets));
	if (!options->delay)
		begin_sampling(capture);
	return NULL;
}

struct error *capture_start(struct capture *capture)
{
	struct capture_options *options = capture->options;
	struct recorder *recorder = &capture->recorder;
	struct recorder_options wanted = {
		.sampling = &options->sampling,
		.search = &options->naming.search,
		.run_traits =
			(options->raw ? RUN_RAW : 0) | (captures_system(options) ? RUN_SYSTEM_WIDE
							: options->command	 ? 0
										 : RUN_ATTACHED),
		.may_use_bpf = !options->no_bpf,
	};

	if (options->command && options->output &&
	    file_is_same(options->output, options->command[0]))
		return error_with_fix(EINVAL, "choose another file with -o",
				      "%s is the program itself", options->output);
	TRY(targets_check(&options->targets));
	recorder->sources = options->sources;
	SOURCES_TRY(&recorder->sources, prepare, options);
	TRY(system_scope_open(&capture->system, options->cgroup));
	if (options->command) {
		recorder->marks = marks_offer();
		TRY(child_fork(&capture->child, options->command));
	}

	/* Opening a named pipe waits for its reader, and must stay open to Ctrl-C. */
	if (options->output)
		TRY(staged_file_create(&capture->file, options->output, 0600));
	TRY(signals_catch(&capture->signals, options->command));
	sys_raise_file_limit();
	sys_hurry();
	TRY(recorder_open(recorder, &wanted));

	AUTO_FREE char *subject = describe_subject(options);

	run_of(capture)->command = profile_intern(&recorder->profile, subject);
	TRY(open_output(capture));
	TRY(watch_subject(capture));
	if (options->command)
		TRY(child_release(&capture->child));
	capture->launched = sys_now();
	if (options->output)
		TRY(staged_file_place(&capture->file, BACKUP_SUFFIX));
	SOURCES_TRY(&recorder->sources, start);
	return NULL;
}

struct capture_status capture_status(const struct capture *capture)
{
	const struct run *run = run_of(capture);

	return (struct capture_status){
		.elapsed = capture->phase == PHASE_SAMPLING ? sys_now() - run->began
			   : run->wall == NOT_MEASURED	    ? 0
							    : run->wall,
		.samples = capture->recorder.samples,
		.bytes = capture->recorder.writer ? store_bytes_written(capture->recorder.writer)
						  : 0,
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
		sources_call(&capture->recorder.sources, flush);
		recorder_flush(&capture->recorder);
	}
	if (now < capture->next_check)
		return false;
	capture->next_check = now + CHECK_INTERVAL;

	struct capture_status status = capture_status(capture);

	options->show_status(options->context, &status);
	return (run_of(capture)->traits & RUN_ATTACHED) && targets_have_ended(&options->targets);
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

static void end_sampling(struct capture *capture)
{
	struct recorder *recorder = &capture->recorder;
	bool had_begun = capture->phase == PHASE_SAMPLING;
	bool has_exited = subject_has_exited(capture);

	run_of(capture)->wall = had_begun ? sys_now() - run_of(capture)->began : 0;
	capture->phase = PHASE_OVER;
	switch_events(capture, false);
	recorder_drain(recorder);
	sources_call(&recorder->sources, stop);
	update_totals(capture);
	if (has_exited && !capture->options->delay)
		cpu_times_settle(cpu_split_of_usage(&capture->child.usage), &recorder->profile);
	if (!had_begun)
		profile_warn(&recorder->profile, "ended-in-delay", "use a shorter --delay",
			     "the run ended before the delay did");
	if (has_exited)
		warn_of_survivors(capture);
	marks_stop(recorder->marks);
	sampler_stop(&recorder->sampler);
	counters_give_up(&recorder->counters);
}

/*
 * Among hundreds of busy threads, one more gets too little of the CPU to keep up; but the kernel
 * shares the CPUs between sessions first. The program stays with the terminal and its signals.
 * That is no help where bprof leads a shell's job or runs in a container: there the relay is.
 */
static void brace_for_crowd(struct capture *capture)
{
	struct recorder *recorder = &capture->recorder;
	size_t threads = recorder->ingest.tasks.threads.count;

	if (threads < CROWD_PER_CPU * recorder->sampler.rings.cpus.count)
		return;
	if (!recorder->relay) {
		recorder->relay = relay_new(&recorder->sampler.rings, &recorder->profile);
		if (capture->options->command && capture->options->output &&
		    !captures_system(capture->options))
			setsid();
	}
	relay_match(recorder->relay, threads);
}

bool capture_step(struct capture *capture)
{
	struct recorder *recorder = &capture->recorder;
	struct pollfd watched[] = { { .fd = capture->signals.fd, .events = POLLIN },
				    { .fd = recorder->sampler.rings.poll_fd, .events = POLLIN } };

	brace_for_crowd(capture);
	if (recorder->write_failure || keep_schedule(capture, sys_now()))
		return false;

	uint64_t now = sys_now(), left = deadline(capture) - MIN(now, deadline(capture));

	poll(watched, COUNT_OF(watched),
	     (int)(MIN(left + MILLISECOND, recorder_patience(recorder)) / MILLISECOND));
	if (watched[0].revents && handle_signals(capture))
		return false;
	recorder_drain(recorder);
	return true;
}

struct error *capture_stop(struct capture *capture)
{
	end_sampling(capture);
	sys_relax();
	clear_status(capture);
	recorder_flush(&capture->recorder);
	return TAKE(capture->recorder.write_failure);
}

struct error *capture_run(struct capture *capture)
{
	while (capture_step(capture))
		;
	return capture_stop(capture);
}

struct binaries *capture_live(struct capture *capture)
{
	if (capture->phase == PHASE_SAMPLING) {
		run_of(capture)->wall = sys_now() - run_of(capture)->began;
		update_totals(capture);
	}
	return &capture->recorder.ingest.binaries;
}

void capture_forget_stacks(struct capture *capture, uint32_t *ids)
{
	ingest_forget_stacks(&capture->recorder.ingest, ids);
}

struct error *capture_finish(struct capture *capture)
{
	struct recorder *recorder = &capture->recorder;

	/* The samples are safe, and a report can name them, so from here Ctrl-C may cut in. */
	if (!capture_program_runs(capture))
		signals_release(&capture->signals);
	if (!capture->options->raw)
		ingest_finish(&recorder->ingest.binaries, &recorder->ingest.by_stack,
			      capture->options->naming.progress);
	run_of(capture)->traits |= RUN_FINISHED;
	TRY(store_flush(recorder->writer, &recorder->profile));
	TRY(staged_file_close(&capture->file));
	SOURCES_TRY(&recorder->sources, conclude);
	return NULL;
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
	signals_share_fate(&capture->signals, capture->child.fatal_signal);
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
