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
