/* The counts, in memory that the recorder shares with whatever counts: BPF or the agent. */
#pragma once

#include <linux/types.h>

enum {
	TAG_ID_BITS = 20,
	TAG_SIZE_BITS = 21,
	MOST_CALL_SITES = 1 << TAG_ID_BITS,
	MOST_TAG_SIZE = (1 << TAG_SIZE_BITS) - 1,
};

/* All that counting knows of an entry point. As small as the cookie of a uprobe. */
union site_tag {
	struct {
		__u64 site : TAG_ID_BITS;
		__u64 function : TAG_ID_BITS; /* the same for a function and its clones */
		__u64 size : TAG_SIZE_BITS;   /* of its code, from the entry point on */
		__u64 stack_moves : 1;	      /* as in Go, so that only direct recursion shows */
		__u64 is_clone : 1;
		__u64 is_remainder : 1; /* a clone without the function's first statements */
	};
	__u64 bits;
};

/* The calls of one thread from one place to one entry point. Only that thread writes to it. */
struct call_row {
	__u64 born; /* on CLOCK_MONOTONIC; written last, and 0 until then */
	__u64 return_address;
	__u64 calls;
	__u64 recursive_calls; /* of those */
	__u32 site;
	__u32 pid;
	__u32 tid;
	__u32 next; /* for the writer's own index */
} __attribute__((aligned(64)));

/* The rows follow it. */
struct call_rows {
	__u64 claimed;	  /* rows; goes on past the last one */
	__u64 lost_calls; /* for lack of a row */
	__u32 has_failed; /* the agent could not change some module */
	__u32 is_over;
} __attribute__((aligned(64)));
