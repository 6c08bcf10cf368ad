#include "record/record.h"

/* Every record but a sample ends with pid and tid, time, and stream id. */
enum { HEADER_BYTES = 8, TRAILER_BYTES = 24, MAX_BUILD_ID_BYTES = 20 };

struct cursor record_next(struct cursor *records)
{
	struct cursor header = *records;

	cursor_take(&header, 6);
	uint16_t size = cursor_u16(&header);

	if (size < HEADER_BYTES)
		cursor_fail(records);
	return cursor_slice(records, MAX(size, 1));
}

uint32_t record_type(struct cursor bytes)
{
	return cursor_u32(&bytes);
}

static uint64_t common_field(struct cursor bytes, size_t in_sample, size_t from_end)
{
	bool is_sample = record_type(bytes) == PERF_RECORD_SAMPLE;

	cursor_take(&bytes, is_sample ? HEADER_BYTES + in_sample : bytes.left - from_end);
	return cursor_u64(&bytes);
}

uint64_t record_stream_id(struct cursor bytes)
{
	return common_field(bytes, 0, 8);
}

uint64_t record_time(struct cursor bytes)
{
	return common_field(bytes, 24, 16);
}

/* The chain is runs of addresses, each led by a marker that says whose they are. */
static void decode_chain(struct cursor *in, struct record_sample *sample)
{
	uint64_t count = cursor_u64(in);
	struct cursor chain = cursor_slice(in, MIN(count, UINT32_MAX) * 8);
	struct cursor *run = NULL;

	while (chain.left) {
		uint64_t entry = cursor_u64(&chain);

		if (entry >= PERF_CONTEXT_MAX) {
			run = entry == PERF_CONTEXT_KERNEL ? &sample->kernel_chain
			      : entry == PERF_CONTEXT_USER ? &sample->user_chain
							   : NULL;
			if (run)
				*run = cursor_over(chain.at, 0);
		} else if (run) {
			run->left += 8;
		}
	}
}

static void decode_stack(struct cursor *in, struct record_sample *sample)
{
	sample->stack = cursor_slice(in, cursor_u64(in));
	sample->stack_room = sample->stack.left;
	if (sample->stack_room) {
		uint64_t filled = cursor_u64(in);

		sample->stack.left = MIN(filled, sample->stack_room);
	}
}

static void decode_sample(struct cursor *in, struct record_layout layout, uint16_t misc,
			  struct record *record)
{
	struct record_sample *sample = &record->sample;

	cursor_u64(in);
	sample->ip = cursor_u64(in);
	record->pid = cursor_u32(in);
	record->tid = cursor_u32(in);
	cursor_u64(in);
	sample->in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
	if (layout.sample_type & PERF_SAMPLE_PERIOD)
		sample->period = cursor_u64(in);
	if (layout.sample_type & PERF_SAMPLE_CALLCHAIN)
		decode_chain(in, sample);
	if (layout.sample_type & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t count = cursor_u64(in);

		sample->branches =
			cursor_slice(in, MIN(count, UINT32_MAX) * sizeof(struct perf_branch_entry));
	}
	if (layout.sample_type & PERF_SAMPLE_REGS_USER)
		sample->register_abi = cursor_u64(in);
	if (sample->register_abi)
		sample->registers = cursor_slice(in, __builtin_popcountll(layout.register_mask) *
							     sizeof(uint64_t));
	if (layout.sample_type & PERF_SAMPLE_STACK_USER)
		decode_stack(in, sample);
}

static void decode_mmap(struct cursor *in, uint16_t misc, struct record_mmap *mmap)
{
	mmap->start = cursor_u64(in);
	mmap->length = cursor_u64(in);
	mmap->offset = cursor_u64(in);

	struct cursor identity = cursor_slice(in, 24);

	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = cursor_u32(&identity) & 0xff;

		mmap->build_id = cursor_slice(&identity, MIN(size, MAX_BUILD_ID_BYTES));
	} else {
		cursor_u64(&identity); /* the device, which overlayfs reports in two ways */
		mmap->inode = cursor_u64(&identity);
	}
	cursor_u64(in); /* protection and flags */
	mmap->path = cursor_string(in);
	if (!mmap->length || mmap->length > UINT64_MAX - mmap->start)
		cursor_fail(in);
}

bool record_decode(struct cursor bytes, struct record_layout layout, struct record *record)
{
	memset(record, 0, sizeof(*record));
	record->time = record_time(bytes);
	record->stream = record_stream_id(bytes);
	record->type = cursor_u32(&bytes);

	uint16_t misc = cursor_u16(&bytes);

	cursor_u16(&bytes);
	if (record->type == PERF_RECORD_SAMPLE) {
		decode_sample(&bytes, layout, misc, record);
		return !bytes.failed;
	}

	struct cursor in = cursor_slice(&bytes, bytes.left - TRAILER_BYTES);

	switch (record->type) {
	case PERF_RECORD_MMAP2:
		record->pid = cursor_u32(&in);
		record->tid = cursor_u32(&in);
		decode_mmap(&in, misc, &record->mmap);
		break;
	case PERF_RECORD_COMM:
		record->pid = cursor_u32(&in);
		record->tid = cursor_u32(&in);
		record->comm.name = cursor_string(&in);
		record->comm.by_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->pid = cursor_u32(&in);
		record->parent.pid = cursor_u32(&in);
		record->tid = cursor_u32(&in);
		record->parent.tid = cursor_u32(&in);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(&in);
		record->lost = cursor_u64(&in);
		break;
	default:
		break;
	}
	return !in.failed;
}
