/* Nothing but calls: fib(N) makes 2 * fib(N + 1) - 1 of them. */
#include <stdlib.h>

static volatile long sink;

__attribute__((noinline)) long fib(long n)
{
	long sum = n < 2 ? n : fib(n - 1) + fib(n - 2);

	sink = sum;
	return sum;
}

int main(int argc, char **argv)
{
	return fib(argc > 1 ? atol(argv[1]) : 0) < 0;
}
