/* A WASI command that allocates 1,000 blocks of 10 bytes, and leaves by proc_exit. */
#include <stdlib.h>

static void *volatile seen;

__attribute__((noinline)) static void leak(void)
{
	for (int i = 0; i < 1000; i++)
		seen = malloc(10);
}

int main(void)
{
	leak();
	free(seen);
	return 3;
}
