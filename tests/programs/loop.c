/* loop ROUNDS: each round is two instructions, of which one is a branch. */
#include <stdlib.h>

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

#ifdef __aarch64__
	__asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(rounds) : : "cc");
#else
	__asm__ volatile("1: dec %0\n jnz 1b" : "+r"(rounds) : : "cc");
#endif
	return 0;
}
