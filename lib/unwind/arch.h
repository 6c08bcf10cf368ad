/* What unwinding must know about a processor. */
#pragma once

#include "object/object.h"
#include "unwind/unwind.h"

/* A frame as the code itself shows it. */
struct traced_frame {
	uint8_t base; /* the frame ends `size` bytes above this register */
	int32_t size;
	uint32_t lost;			 /* registers that do not hold their caller's values */
	int32_t saved_at[MAX_REGISTERS]; /* where those are, from the frame's end; or 0 */
};

struct arch {
	uint16_t machine; /* as in ELF */
	uint8_t register_count;
	uint8_t stack_pointer;
	uint8_t frame_pointer;
	uint32_t callee_saved;
	uint64_t sample_registers; /* for perf_event_attr.sample_regs_user */
	uint8_t sampled_pc;	   /* the bit of those that is the instruction pointer */
	uint8_t dwarf_numbers[MAX_REGISTERS + 1]; /* of each of them, by its bit */

	/* From the registers of a sample that was taken with `sample_registers`. */
	void (*read_registers)(struct cursor sampled, struct unwind_regs *regs);

	/* For code without tables. With `after_call`, the address is a return address. */
	bool (*trace_frame)(struct object *object, uint64_t address, bool after_call,
			    struct traced_frame *frame);
	bool (*begins_thread)(struct object *object, uint64_t address, bool after_call);

	/* Whether an instruction that ends just before the address may be a call. */
	bool (*follows_call)(struct object *object, uint64_t address);
};

/* NULL for a processor that bprof does not know. */
const struct arch *arch_find(uint16_t machine);
const struct arch *arch_host(void);

/* From a sample's registers. `mask` is its event's sample_regs_user, which may be anyone's. */
void arch_read_registers(const struct arch *arch, uint64_t mask, struct cursor sampled,
			 struct unwind_regs *regs);

extern const struct arch arch_x86_64;
