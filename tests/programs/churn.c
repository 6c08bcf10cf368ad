/* Usage: churn COUNT. Allocates and frees that many small blocks. */
#include <stdlib.h>

__attribute__((noinline)) static void churn(long count)
{
	while (count-- > 0) {
		void *volatile block = malloc(16);

		free(block);
	}
}

int main(int argc, char **argv)
{
	churn(argc > 1 ? atol(argv[1]) : 0);
	return 0;
}
