#include "unwind/arch.h"

#include "base/text.h"

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define PUSH_RBP "\x55"
#define MOV_RSP_TO_RBP "\x48\x89\xe5"
#define RET "\xc3"

static void read_registers(struct cursor sampled, struct unwind_regs *regs)
{
	static const uint8_t order[] = { RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP,
					 R8,  R9,  R10, R11, R12, R13, R14, R15 };

	for (size_t i = 0; i < COUNT_OF(order); i++)
		regs->value[order[i]] = cursor_u64(&sampled);
	regs->known = sampled.failed ? 0 : BIT(COUNT_OF(order)) - 1;
	regs->pc = regs->value[RIP];
}

/* Libraries may have an entry address that leads nowhere special, so look at the code too. */
static bool in_entry_point(struct object *object, const struct symbol *symbol, uint64_t address)
{
	static const char *const names[] = { "_start", "_dl_start_user", NULL };
	struct cursor code = object_bytes(object, object->header.e_entry);

	if (symbol)
		return equals_any(symbol->name, names);
	cursor_skip(&code, ENDBR64);
	return address - object->header.e_entry < 80 &&
	       (cursor_skip(&code, "\x31\xed") ||
		cursor_skip(&code, "\x48\x31\xed") || /* clear rbp */
		cursor_skip(&code, "\x48\x89\xe7"));  /* mov %rsp, %rdi */
}

static enum code_shape inspect(struct object *object, uint64_t address)
{
	if (object_in_plt_stub(object, address))
		return SHAPE_NO_FRAME;

	const struct symbol *symbol = object_symbol(object, address);

	if (in_entry_point(object, symbol, address))
		return SHAPE_ENTRY_POINT;
	if (!symbol)
		return SHAPE_UNKNOWN;

	struct cursor code = object_bytes(object, symbol->start);
	struct cursor here = object_bytes(object, address);

	cursor_skip(&code, ENDBR64);
	if (here.at <= code.at)
		return SHAPE_NO_FRAME;
	if (!cursor_skip(&code, PUSH_RBP MOV_RSP_TO_RBP))
		return SHAPE_UNKNOWN;
	if (here.at < code.at)
		return SHAPE_FRAME_PUSHED;

	/* After the epilogue the frame is gone; but so may a call's last byte look. */
	return cursor_skip(&here, RET) ? SHAPE_UNKNOWN : SHAPE_FRAME_POINTER;
}

static bool direct_call(struct object *object, uint64_t last_byte, uint64_t *target)
{
	struct cursor code = object_bytes(object, last_byte - 4);

	if (!cursor_skip(&code, "\xe8"))
		return false;
	*target = last_byte + 1 + (int32_t)cursor_u32(&code);
	return !code.failed;
}

const struct arch arch_x86_64 = {
	.machine = EM_X86_64,
	.register_count = RIP,
	.stack_pointer = RSP,
	.frame_pointer = RBP,
	.callee_saved = BIT(RBX) | BIT(RBP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15),
	.sample_registers = 0xff01ff, /* all but the flags and the segment registers */
	.read_registers = read_registers,
	.inspect = inspect,
	.direct_call = direct_call,
};
