#include "unwind/arch.h"

const struct arch *arch_find(uint16_t machine)
{
	return machine == arch_x86_64.machine ? &arch_x86_64 : NULL;
}

const struct arch *arch_host(void)
{
#ifdef __x86_64__
	return &arch_x86_64;
#else
	return NULL;
#endif
}

void arch_read_registers(const struct arch *arch, uint64_t mask, struct cursor sampled,
			 struct unwind_regs *regs)
{
	uint32_t known = 0;

	for (; mask; mask &= mask - 1) {
		int bit = __builtin_ctzll(mask);
		uint64_t value = cursor_u64(&sampled);

		if (bit == arch->sampled_pc)
			regs->pc = value;
		if ((arch->sample_registers & BIT(bit)) &&
		    arch->dwarf_numbers[bit] < MAX_REGISTERS) {
			regs->value[arch->dwarf_numbers[bit]] = value;
			known |= BIT(arch->dwarf_numbers[bit]);
		}
	}
	regs->known = sampled.failed ? 0 : known;
}
