#include "calls/x86_code.h"

#include <Zydis/Zydis.h>

enum { LEA = 0x8d, CALL = 0xe8, CALL_SIZE = 5, BELOW_OR_EQUAL = 6, RSP = 4, RIP = 5 };

static enum x86_kind kind_of_branch(const ZydisDecodedInstruction *decoded)
{
	bool is_conditional = decoded->opcode_map == ZYDIS_OPCODE_MAP_0F
				      ? (decoded->opcode & 0xf0) == 0x80
				      : (decoded->opcode & 0xf0) == 0x70;

	return decoded->mnemonic == ZYDIS_MNEMONIC_JMP	  ? X86_JUMP
	       : decoded->mnemonic == ZYDIS_MNEMONIC_CALL ? X86_CALL
	       : is_conditional				  ? X86_CONDITIONAL_JUMP
							  : X86_UNMOVABLE;
}

static enum x86_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	bool uses_rsp = decoded->raw.modrm.rm == RSP && !decoded->raw.rex.B &&
			(decoded->raw.modrm.mod == 3 || decoded->raw.sib.base == RSP);

	if (decoded->raw.imm[0].is_relative)
		return kind_of_branch(decoded);
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_INT3:
		return X86_PADDING;
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
		return X86_END;
	case ZYDIS_MNEMONIC_JMP:
		return X86_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return uses_rsp || decoded->raw.modrm.reg != 2 ? X86_UNMOVABLE : X86_INDIRECT_CALL;
	default:
		return X86_PLAIN;
	}
}

bool x86_decode(const struct object *object, uint64_t address, struct x86_instruction *out)
{
	struct cursor code = object_bytes(object, address);
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeInstruction(&decoder, NULL, code.at, code.left, &decoded)))
		return false;
	*out = (struct x86_instruction){ .address = address,
					 .bytes = code.at,
					 .kind = kind_of(&decoded),
					 .size = decoded.length,
					 .modrm_at = decoded.raw.modrm.offset,
					 .opcode = decoded.opcode };
	if (decoded.raw.imm[0].is_relative) {
		out->target = address + decoded.length + decoded.raw.imm[0].value.s;
	} else if (out->modrm_at && !decoded.raw.modrm.mod && decoded.raw.modrm.rm == RIP) {
		out->target = address + decoded.length + decoded.raw.disp.value;
		out->displacement_at = decoded.raw.disp.offset;
	}
	return true;
}

uint8_t x86_size_at(const struct object *object, uint64_t address)
{
	struct x86_instruction instruction;

	return x86_decode(object, address, &instruction) ? instruction.size : 0;
}

bool x86_takes_address(const struct x86_instruction *instruction)
{
	return instruction->opcode == LEA && instruction->displacement_at;
}

void x86_addresses_taken(const struct object *object, struct code_range code, u64_vec *addresses)
{
	struct x86_instruction next;

	for (uint64_t at = code.start; at < code.end && x86_decode(object, at, &next);
	     at += next.size)
		if (x86_takes_address(&next))
			vec_push(addresses, next.target);
}

/* It compares with the goroutine's limit, 16 bytes into the goroutine, and then has a jbe. */
uint64_t x86_past_stack_check(const struct object *object, uint64_t start)
{
	enum { COMPARE_WITH_MEMORY = 0x3b, LIMIT_OFFSET = 16, LONGEST_CHECK = 32 };
	struct x86_instruction next;
	bool has_compared = false;

	for (uint64_t at = start; at < start + LONGEST_CHECK && x86_decode(object, at, &next);
	     at += next.size) {
		if (next.kind == X86_CONDITIONAL_JUMP && (next.opcode & 0xf) == BELOW_OR_EQUAL)
			return has_compared ? at + next.size : start;
		if (next.kind != X86_PLAIN && next.kind != X86_CONDITIONAL_JUMP &&
		    next.kind != X86_PADDING)
			break;
		if (next.kind != X86_PADDING)
			has_compared = next.opcode == COMPARE_WITH_MEMORY && next.size == 4 &&
				       next.bytes[0] & 1 && next.bytes[3] == LIMIT_OFFSET &&
				       (next.bytes[2] & 0xc7) == 0x46;
	}
	return start;
}

uint64_t x86_called_before(const struct object *object, uint64_t return_address)
{
	struct cursor code = object_bytes(object, return_address - CALL_SIZE);

	return cursor_u8(&code) == CALL ? return_address + (int32_t)cursor_u32(&code) : 0;
}
