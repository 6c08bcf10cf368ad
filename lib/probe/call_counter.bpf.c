/* Runs at each probed entry, and counts it if the thread is watched or descends from one that is.
 */
#include "probe/activations.h"
#include "probe/call_counter_abi.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

struct upid {
	int nr;
	void *ns;
} KERNEL_TYPE;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} KERNEL_TYPE;

struct task_struct {
	struct task_struct *group_leader;
	struct pid *thread_pid;
} KERNEL_TYPE;

/* It has the fields of both processors. The loader finds out which ones exist. */
struct pt_regs {
	unsigned long sp, ip, pc, regs[31];
} KERNEL_TYPE;

struct row_key {
	__u64 return_address;
	__u32 site;
	__u32 tid;
};

/* The kernel offers the helpers that read memory only to programs under such a licence. */
char program_license[] SEC("license") = "Dual MIT/GPL";

struct call_counter_state state;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, PROBED_ROWS);
	__type(key, struct row_key);
	__type(value, __u64);
} row_index SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct activations);
} stacks SEC(".maps");

INLINED struct upid *upid_of(struct task_struct *task, __u64 level)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	if (BPF_CORE_READ(pid, level) < level)
		return 0;
	return (void *)pid->numbers + level * bpf_core_type_size(struct upid);
}

/* 0 for a task that bprof cannot see. */
INLINED __u32 id_of(struct task_struct *task)
{
	struct upid *upid = upid_of(task, state.pid_level);

	if (!upid || (__u64)BPF_CORE_READ(upid, ns) != state.pid_namespace)
		return 0;
	return (__u32)BPF_CORE_READ(upid, nr) % MOST_TASK_IDS;
}

/* bprof runs this once itself. */
SEC("raw_tp")
int learn_namespace(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	state.pid_level = BPF_CORE_READ(task, thread_pid, level);

	struct upid *upid = upid_of(task, state.pid_level);

	state.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	return 0;
}

/* For every new task, so that none is taken for an earlier one with its id. */
SEC("raw_tp/sched_process_fork")
int follow_fork(struct bpf_raw_tracepoint_args *context)
{
	__u32 parent = id_of((void *)context->args[0]), child = id_of((void *)context->args[1]);

	if (child)
		state.is_watched[child] = state.is_watched[parent];
	return 0;
}

INLINED int slot_holds(const struct activation *earlier, const struct activation *current)
{
	__u64 held;

	/* On AArch64 a function saves its return address where it likes. */
	(void)current;
	return !bpf_core_field_exists(((struct pt_regs *)0)->ip) ||
	       (!bpf_probe_read_user(&held, sizeof(held), (void *)earlier->slot) &&
		held == earlier->return_address);
}

INLINED __u64 add_row(const struct row_key *key, struct task_struct *task)
{
	__u64 index = __sync_fetch_and_add(&state.header.claimed, 1);

	if (index >= PROBED_ROWS)
		return index;
	state.rows[index].return_address = key->return_address;
	state.rows[index].site = key->site;
	state.rows[index].tid = key->tid;
	state.rows[index].pid = id_of(BPF_CORE_READ(task, group_leader));
	__sync_lock_test_and_set(&state.rows[index].born, bpf_ktime_get_ns());
	bpf_map_update_elem(&row_index, key, &index, BPF_ANY);
	return index;
}

INLINED void read_call(struct pt_regs *regs, struct activation *call)
{
	call->tag.bits = bpf_get_attach_cookie(regs);
	call->slot = BPF_CORE_READ(regs, sp);
	if (bpf_core_field_exists(regs->ip)) {
		call->entry = BPF_CORE_READ(regs, ip);
		bpf_probe_read_user(&call->return_address, sizeof(__u64), (void *)call->slot);
	} else {
		call->entry = BPF_CORE_READ(regs, pc);
		call->return_address = BPF_CORE_READ(regs, regs[30]);
	}
}

SEC("uprobe")
int count_call(struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 tid = id_of(task);
	struct activation call = { 0 };

	if (!state.is_watched[tid])
		return 0;
	read_call(regs, &call);

	struct activations *stack =
		bpf_task_storage_get(&stacks, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	enum call_kind kind = activations_enter(stack, &call);

	if (kind == CALL_CONTINUED)
		return 0;

	struct row_key key = { call.return_address, call.tag.site, tid };
	__u64 *known = bpf_map_lookup_elem(&row_index, &key);
	__u64 index = known ? *known : add_row(&key, task);

	if (index >= PROBED_ROWS) {
		__sync_fetch_and_add(&state.header.lost_calls, 1);
		return 0;
	}
	state.rows[index].calls++;
	state.rows[index].recursive_calls += kind == CALL_RECURSIVE;
	return 0;
}
