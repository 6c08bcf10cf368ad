/* The kernel's ring-buffer records, as perf_event_open(2) lays them out. No I/O. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

#include <linux/perf_event.h>

/* Every event that bprof opens has these, so id and time stand at fixed places in any record. */
#define RECORD_COMMON_FIELDS \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct record_layout {
	uint64_t sample_type;
	uint64_t register_mask;
};

/* Cursors and strings point into the record's bytes. */
struct record_sample {
	uint64_t ip;
	uint64_t period;
	bool in_kernel;
	struct cursor kernel_chain; /* 64-bit addresses, innermost first */
	struct cursor user_chain;   /* the same, by frame pointers */
	struct cursor branches;	    /* struct perf_branch_entry, newest first */
	uint64_t register_abi;	    /* PERF_SAMPLE_REGS_ABI_NONE without a user context */
	struct cursor registers;
	struct cursor stack; /* from the user stack pointer up */
	size_t stack_room;   /* of which the kernel filled only stack.left */
};

struct record_mmap {
	uint64_t start;
	uint64_t length;
	uint64_t offset;
	uint64_t inode;		/* the kernel gives either this */
	struct cursor build_id; /* or this */
	const char *path;
};

struct record {
	uint32_t type;
	uint32_t pid;
	uint32_t tid;
	uint64_t time;
	uint64_t stream;
	union {
		struct record_sample sample;
		struct record_mmap mmap;
		struct {
			const char *name;
			bool by_exec;
		} comm;
		struct {
			uint32_t pid;
			uint32_t tid;
		} parent; /* of a fork */
		uint64_t lost;
	};
};

/* Split off the next whole record. Fails `records` if there is none. */
struct cursor record_next(struct cursor *records);

uint32_t record_type(struct cursor bytes);
uint64_t record_stream_id(struct cursor bytes);
uint64_t record_time(struct cursor bytes);

/* False if the record is malformed. The layout matters for samples only. */
bool record_decode(struct cursor bytes, struct record_layout layout, struct record *record);

/* Append the record that the kernel would have written: for tasks older than the recording. */
void record_encode_comm(buffer *out, const struct record *record);
void record_encode_mmap(buffer *out, const struct record *record);
