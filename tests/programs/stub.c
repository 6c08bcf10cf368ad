/* Calls the C library through its PLT stub exactly 100 times, once a line has come in. */
#include "spin.h"

#include <stdio.h>
#include <unistd.h>

NAMED void call_library(void)
{
	for (int i = 0; i < 100; i++)
		getuid();
}

int main(void)
{
	if (puts("ready") < 0 || fflush(stdout) || getchar() < 0)
		return 1;
	call_library();
	return 0;
}
