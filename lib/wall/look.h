/*
 * What /proc tells of a thread without stopping it or sending it a signal. It may wake during a
 * look, so what was seen holds only if its switch records show that it did not run meanwhile.
 */
#pragma once

#include "probe/switches_abi.h"
#include "wall/snapshot.h"

#include <sys/types.h>

struct look {
	uint64_t began;
	uint64_t ended;
	struct stop_point point;
	struct snapshot snapshot;
};

enum look_result { LOOK_BLOCKED, LOOK_NOT_BLOCKED, LOOK_REFUSED };

/* Copies up to `depth` bytes of its stack. Free the snapshot's bytes whatever the result. */
enum look_result look_at_thread(pid_t tid, size_t depth, struct look *look);

/* How long it has waited for a CPU in all its life, or NOT_MEASURED. */
uint64_t look_up_queued_time(pid_t tid);
