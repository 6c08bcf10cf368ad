#include "unwind/x86_64_flow.h"

#include "base/map.h"

#include <Zydis/Zydis.h>

enum {
	RBP = 6,
	RSP = 7,
	REGISTERS = 16,
	NO_REGISTER = -1,
	MOST_INSTRUCTIONS = 2000,
	ENOUGH_RETURNS = 3
};

/* An address, as an offset from what a register held at the start. */
struct place {
	int base;
	int64_t offset;
};

/* One way through the code. */
struct path {
	uint64_t at;
	struct place sp;
	struct place bp;
	uint32_t written;  /* registers that no longer hold what they did at the start */
	uint32_t pushed;   /* those that were pushed while they still did */
	uint32_t restored; /* those that were popped from slots that the start already had */
	struct place slots[REGISTERS];
	struct place
		sp_at_call; /* of the first doubtful call; its base is NO_REGISTER before any */
	bool just_called;
};

enum outcome { GOES_ON, RETURNS, SWITCHES, DEAD_END };

struct tracer {
	struct object *object;
	ZydisDecoder decoder;
	VEC(struct path) waiting;
	struct map seen;
};

static int dwarf_number(const ZydisDecodedOperand *operand)
{
	static const int8_t numbers[REGISTERS] = { 0, 2, 1,  3,	 7,  6,	 4,  5,
						   8, 9, 10, 11, 12, 13, 14, 15 };

	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return NO_REGISTER;

	ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);

	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? numbers[whole - ZYDIS_REGISTER_RAX]
		       : NO_REGISTER;
}

static void pop_into(struct path *path, int number)
{
	if (number != NO_REGISTER && (path->pushed & BIT(number))) {
		path->written &= ~BIT(number);
		path->pushed &= ~BIT(number);
	} else if (number != NO_REGISTER) {
		path->restored |= BIT(number);
		path->slots[number] = path->sp;
	}
	if (number == RBP)
		path->bp.base = NO_REGISTER;
	path->sp.offset += 8;
}

/* What a move, an addition or a lea puts into rsp or rbp. */
static struct place value_written(const struct path *path, ZydisMnemonic mnemonic,
				  const ZydisDecodedOperand *operands)
{
	const ZydisDecodedOperand *source = &operands[1];
	struct place value = { .base = NO_REGISTER };

	if (operands[0].size != 64)
		return value;
	if (mnemonic == ZYDIS_MNEMONIC_MOV &&
	    (dwarf_number(source) == RSP || dwarf_number(source) == RBP))
		return dwarf_number(source) == RSP ? path->sp : path->bp;
	if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
	    source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		value = dwarf_number(operands) == RSP ? path->sp : path->bp;
		value.offset +=
			mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s : -source->imm.value.s;
	} else if (mnemonic == ZYDIS_MNEMONIC_LEA && !source->mem.index &&
		   (source->mem.base == ZYDIS_REGISTER_RSP ||
		    source->mem.base == ZYDIS_REGISTER_RBP)) {
		value = source->mem.base == ZYDIS_REGISTER_RSP ? path->sp : path->bp;
		value.offset += source->mem.disp.value;
	}
	return value;
}

static void apply_writes(struct path *path, const ZydisDecodedInstruction *instruction,
			 const ZydisDecodedOperand *operands)
{
	for (int i = 0; i < instruction->operand_count; i++) {
		int number = dwarf_number(&operands[i]);

		if (number == NO_REGISTER ||
		    !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		path->written |= BIT(number);
		if (number == RSP || number == RBP)
			*(number == RSP ? &path->sp : &path->bp) =
				value_written(path, instruction->mnemonic, operands);
	}
}

static enum outcome jump(struct tracer *tracer, struct path *path,
			 const ZydisDecodedOperand *target, bool is_conditional)
{
	/* Through the GOT it is a tail call. Through anything else it may be a switch. */
	if (target->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return target->type == ZYDIS_OPERAND_TYPE_MEMORY &&
				       target->mem.base == ZYDIS_REGISTER_RIP
			       ? RETURNS
			       : SWITCHES;
	if (is_conditional)
		vec_push(&tracer->waiting, *path);
	path->at += target->imm.value.u;
	return GOES_ON;
}

/* A call may never return, and what follows it then belongs to another function. */
static enum outcome come_back_from_call(struct tracer *tracer, struct path *path)
{
	const struct symbol *symbol = object_symbol(tracer->object, path->at - 1);

	if (symbol && !symbol->is_label)
		return path->at < symbol->end ? GOES_ON : DEAD_END;
	path->just_called = true;
	if (path->sp_at_call.base == NO_REGISTER)
		path->sp_at_call = path->sp;
	return GOES_ON;
}

static enum outcome execute(struct tracer *tracer, struct path *path)
{
	struct cursor code = object_bytes(tracer->object, path->at);
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = { 0 };
	ZydisDecodedInstruction instruction;
	bool just_called = path->just_called;

	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&tracer->decoder, code.at, code.left, &instruction,
						 operands)))
		return DEAD_END;
	path->at += instruction.length;
	path->just_called = false;

	int first = dwarf_number(operands);

	switch (instruction.mnemonic) {
	case ZYDIS_MNEMONIC_RET:
		return RETURNS;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
		return DEAD_END;
	case ZYDIS_MNEMONIC_NOP: /* padding: the call before it may never return */
	case ZYDIS_MNEMONIC_ENDBR64:
		return just_called && instruction.length > 1 ? DEAD_END : GOES_ON;
	case ZYDIS_MNEMONIC_CALL:
		return come_back_from_call(tracer, path);
	case ZYDIS_MNEMONIC_PUSH:
		path->sp.offset -= 8;
		if (first != NO_REGISTER && !((path->written | path->pushed) & BIT(first))) {
			path->pushed |= BIT(first);
			path->slots[first] = path->sp;
		}
		return GOES_ON;
	case ZYDIS_MNEMONIC_LEAVE:
		path->sp = path->bp;
		pop_into(path, RBP);
		return GOES_ON;
	case ZYDIS_MNEMONIC_POP:
		pop_into(path, first);
		return first == RSP ? DEAD_END : GOES_ON;
	default:
		break;
	}
	if (instruction.meta.category == ZYDIS_CATEGORY_COND_BR ||
	    instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR)
		return jump(tracer, path, operands,
			    instruction.meta.category == ZYDIS_CATEGORY_COND_BR);
	apply_writes(path, &instruction, operands);
	return GOES_ON;
}

/*
 * Without symbols: the ABI aligns the stack to 16 bytes at a call. A path that ran on past a call
 * that never returns, into the next function, comes to that function's return misaligned.
 */
static bool is_plausible(const struct path *path)
{
	if (path->sp.base == NO_REGISTER || path->sp.offset < 0 || path->sp.offset > INT32_MAX / 2)
		return false;
	return path->sp_at_call.base != path->sp.base ||
	       (path->sp.offset - path->sp_at_call.offset) % 16 == 8;
}

static struct traced_frame frame_of(const struct path *path)
{
	struct traced_frame frame = { .base = path->sp.base,
				      .size = (int32_t)path->sp.offset + 8,
				      .lost = path->written };

	for (int number = 0; number < REGISTERS; number++) {
		int64_t below_cfa = frame.size - path->slots[number].offset;

		if (!(path->restored & BIT(number)))
			continue;
		frame.lost |= BIT(number);
		if (path->slots[number].base == frame.base && below_cfa > 0 &&
		    below_cfa < INT32_MAX)
			frame.saved_at[number] = (int32_t)-below_cfa;
	}
	return frame;
}

/* Until the path ends, or comes to `goal`. */
static enum outcome follow(struct tracer *tracer, struct path *path, uint64_t goal)
{
	enum outcome outcome = GOES_ON;

	while (outcome == GOES_ON && path->at != goal) {
		if (tracer->seen.count == MOST_INSTRUCTIONS || map_get(&tracer->seen, path->at))
			return DEAD_END;
		map_set(&tracer->seen, path->at, true);
		outcome = execute(tracer, path);
	}
	return outcome;
}

static void begin_at(struct tracer *tracer, uint64_t address, bool after_call)
{
	struct path path = {
		.at = address, .sp.base = RSP, .bp.base = RBP, .sp_at_call.base = NO_REGISTER
	};

	map_free(&tracer->seen);
	tracer->waiting.count = 0;
	if (!after_call || come_back_from_call(tracer, &path) == GOES_ON)
		vec_push(&tracer->waiting, path);
}

static bool trace_to_return(struct tracer *tracer, struct traced_frame *frame)
{
	size_t returns = 0;

	while (tracer->waiting.count && returns < ENOUGH_RETURNS) {
		struct path path = vec_pop(&tracer->waiting);

		if (follow(tracer, &path, 0) != RETURNS || !is_plausible(&path))
			continue;
		if (!returns++)
			*frame = frame_of(&path);
		if (path.sp.base == frame->base && path.sp.offset + 8 != frame->size)
			return false;
	}
	return returns;
}

/* For a path that began at the function's entry. */
static bool frame_built_by(const struct path *path, struct traced_frame *frame)
{
	bool has_frame_pointer = path->bp.base == RSP && (path->pushed & BIT(RBP)) &&
				 path->bp.offset == path->slots[RBP].offset;
	struct place top = has_frame_pointer ? path->bp : path->sp;

	if (top.base != RSP || top.offset > 0 || top.offset < INT32_MIN / 2)
		return false;
	*frame = (struct traced_frame){ .base = has_frame_pointer ? RBP : RSP,
					.size = (int32_t)(8 - top.offset),
					.lost = path->written };
	for (int number = 0; number < REGISTERS; number++)
		if ((path->pushed & BIT(number)) && path->slots[number].base == RSP &&
		    number != RSP)
			frame->saved_at[number] = (int32_t)(path->slots[number].offset - 8);
	return true;
}

/* For code that never returns, or only through a switch, whose cases share the switch's frame. */
static bool trace_from_entry(struct tracer *tracer, const struct symbol *function, uint64_t goal,
			     struct traced_frame *frame)
{
	bool has_switch = false;

	/* A piece that was split off a function is entered with the frame in place. */
	if (!function || function->is_label || strstr(function->name, ".cold") ||
	    strstr(function->name, ".__part"))
		return false;
	for (begin_at(tracer, function->start, false); tracer->waiting.count;) {
		struct path path = vec_pop(&tracer->waiting);
		enum outcome outcome = follow(tracer, &path, goal);

		if (path.at == goal && outcome != RETURNS)
			return frame_built_by(&path, frame);
		if (outcome == SWITCHES && !has_switch &&
		    path.at - function->start <= function->end - function->start)
			has_switch = frame_built_by(&path, frame);
	}
	return has_switch && tracer->seen.count < MOST_INSTRUCTIONS;
}

bool x86_64_trace_frame(struct object *object, uint64_t address, bool after_call,
			struct traced_frame *frame)
{
	struct tracer tracer = { .object = object };

	ZydisDecoderInit(&tracer.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	begin_at(&tracer, address, after_call);

	bool is_found = trace_to_return(&tracer, frame) ||
			trace_from_entry(&tracer, object_symbol(object, address - after_call),
					 address, frame);

	vec_free(&tracer.waiting);
	map_free(&tracer.seen);
	return is_found;
}
