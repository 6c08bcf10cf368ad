/* What unwinding must know about a processor. */
#pragma once

#include "object/object.h"
#include "unwind/unwind.h"

/* What code without unwind tables gives away. */
enum code_shape {
	SHAPE_UNKNOWN,
	SHAPE_ENTRY_POINT,
	SHAPE_NO_FRAME,
	SHAPE_FRAME_PUSHED, /* the old frame pointer is saved, and the new one not yet set */
	SHAPE_FRAME_POINTER,
};

struct arch {
	uint16_t machine; /* as in ELF */
	uint8_t register_count;
	uint8_t stack_pointer;
	uint8_t frame_pointer;
	uint32_t callee_saved;
	uint64_t sample_registers; /* for perf_event_attr.sample_regs_user */

	/* From the registers of a sample that was taken with `sample_registers`. */
	void (*read_registers)(struct cursor sampled, struct unwind_regs *regs);

	enum code_shape (*inspect)(struct object *object, uint64_t address);

	/* Whether a direct call ends at `last_byte`, and where it goes. */
	bool (*direct_call)(struct object *object, uint64_t last_byte, uint64_t *target);
};

/* NULL for a processor that bprof does not know. */
const struct arch *arch_find(uint16_t machine);
const struct arch *arch_host(void);

extern const struct arch arch_x86_64;
