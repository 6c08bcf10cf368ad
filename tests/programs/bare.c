/* Needs no C library, so it also builds with -m32 -nostdlib. */
__attribute__((noinline)) void bare_spin(void)
{
	for (long i = 0; i < 300000000; i++)
		__asm__ volatile("" : "+r"(i));
}

void _start(void) /* NOLINT */
{
	bare_spin();
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
