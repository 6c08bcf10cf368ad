/* Calls in known numbers. With "wait", it prints a line and begins when it can read one. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

static volatile long sink;
static long rounds = 1000;
static jmp_buf way_out;

APART void leaf(void)
{
	sink = 1;
}

APART long fib(long n)
{
	long sum = n < 2 ? n : fib(n - 1) + fib(n - 2);

	sink = sum;
	return sum;
}

APART void pong(int depth);

APART void ping(int depth)
{
	if (depth)
		pong(depth - 1);
	sink = depth;
}

APART void pong(int depth)
{
	ping(depth);
	sink = depth;
}

APART void jumped_to(long value)
{
	sink = value;
}

APART void jumper(long value)
{
	jumped_to(value + 1);
}

APART void escape(int depth)
{
	if (depth > 0)
		escape(depth - 1);
	else if (!depth)
		longjmp(way_out, 1);
	sink = depth;
}

/* It is called from code that is not counted, at many depths. */
APART int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* When only these two are counted, the first leaves its return address behind in `hide`'s frame. */
APART void seems_recursive(void)
{
	sink = 3;
}

APART void hide(void (*function)(void));

APART void is_recursive(void)
{
	static int depth;

	if (++depth < 3)
		hide(is_recursive);
	depth--;
}

APART void hide(void (*function)(void))
{
	volatile unsigned char unused[512];

	unused[0] = 0;
	function();
	sink = unused[0];
}

APART void call_shallow(void)
{
	volatile unsigned char unused[128];

	unused[0] = 0;
	seems_recursive();
	sink = unused[0];
}

APART double scale(double x, double y)
{
	return x * y;
}

static inline __attribute__((always_inline)) void vanished(long value)
{
	sink = value * 3;
}

APART void on_signal(int number)
{
	sink = number;
}

APART void *worker(void *unused)
{
	for (long i = 0; i < rounds; i++)
		leaf();
	return unused;
}

APART void run_threads(void)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, worker, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

APART void in_child(void)
{
	sink = 2;
}

APART void run_children(void)
{
	for (int i = 0; i < 3; i++) {
		if (fork() == 0) {
			for (int call = 0; call < 7; call++)
				in_child();
			_exit(0);
		}
		wait(NULL);
	}
}

APART void run_the_rest(void)
{
	int numbers[200];
	double product = 1;

	for (int i = 0; i < 200; i++)
		numbers[i] = i * 7919 % 200;
	qsort(numbers, 200, sizeof(int), compare);
	signal(SIGUSR1, on_signal);
	for (volatile int i = 0; i < 10; i++) {
		ping(5);
		call_shallow();
		hide(seems_recursive);
		is_recursive();
		jumper(i);
		vanished(i);
		product = scale(product, 2);
		raise(SIGUSR1);
		if (!setjmp(way_out))
			escape(3);
	}
	printf("%ld %g %d\n", fib(12), product, numbers[199]);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		rounds = atol(argv[1]);
	if (argc > 2 && (puts("ready") < 0 || fflush(stdout) || getchar() < 0))
		return 1;
	run_threads();
	run_children();
	run_the_rest();
	fflush(stdout);
	if (argc > 2)
		getchar();
	return 0;
}
