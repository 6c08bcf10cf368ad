#include "wall/look.h"

#include "sys/proc.h"
#include "sys/sys.h"

#include <errno.h>

enum { MOST_FIELDS = 8 }; /* after the number: six arguments if it is a call, then sp and pc */

static bool parse_stop_point(char *text, struct stop_point *point)
{
	uint64_t fields[MOST_FIELDS];
	size_t count = 0;

	*point = (struct stop_point){ .call = (int)strtol(text, &text, 10) };
	while (count < MOST_FIELDS && *text == ' ')
		fields[count++] = strtoull(text, &text, 16);
	if (count < 2)
		return false; /* "running" */
	memcpy(point->arguments, fields, sizeof(point->arguments));
	point->sp = fields[count - 2];
	point->pc = fields[count - 1];
	return true;
}

static bool is_halted(pid_t tid, buffer *file)
{
	const char *text = proc_read(file, "/proc/%d/task/%d/stat", tid, tid);
	const char *name_end = text ? strrchr(text, ')') : NULL;

	return name_end && name_end[1] && (name_end[2] == 'T' || name_end[2] == 't');
}

/* The files of a thread that is ending become root's. */
static bool is_refusal(pid_t tid, int code)
{
	struct proc_stat stat;

	return (code == EPERM || code == EACCES) && proc_thread_stat(tid, &stat) && !stat.has_ended;
}

static void copy_stack(pid_t tid, const struct stop_point *point, size_t depth,
		       struct snapshot *snapshot)
{
	uint8_t stack_pointer = arch_host()->stack_pointer;
	ssize_t size = sys->read_task_memory(tid, point->sp, buffer_extend(&snapshot->bytes, depth),
					     depth);

	snapshot->bytes.count = MAX(size, 0);
	snapshot->base = point->sp;
	snapshot->regs = (struct unwind_regs){ .known = BIT(stack_pointer), .pc = point->pc };
	snapshot->regs.value[stack_pointer] = point->sp;
}

enum look_result look_at_thread(pid_t tid, size_t depth, struct look *look)
{
	AUTO_BUFFER buffer file = { 0 };
	char *text;

	*look = (struct look){ .began = sys_now() };
	if (!(text = proc_read(&file, "/proc/%d/task/%d/syscall", tid, tid)))
		return is_refusal(tid, errno) ? LOOK_REFUSED : LOOK_NOT_BLOCKED;
	if (!parse_stop_point(text, &look->point))
		return LOOK_NOT_BLOCKED;
	copy_stack(tid, &look->point, depth, &look->snapshot);
	look->point.is_halted = look->point.call < 0 && is_halted(tid, &file);
	look->ended = sys_now();
	return LOOK_BLOCKED;
}

uint64_t look_up_queued_time(pid_t tid)
{
	AUTO_BUFFER buffer file = { 0 };
	char *text = proc_read(&file, "/proc/%d/task/%d/schedstat", tid, tid);

	return text && (text = strchr(text, ' ')) ? strtoull(text, NULL, 10) : NOT_MEASURED;
}
