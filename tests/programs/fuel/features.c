/* For wasm32-wasi: SIMD, bulk memory, tail calls, a table, and memory that grows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

#ifdef __wasm_tail_call__
#define TAIL __attribute__((musttail))
#else
#define TAIL
#endif

typedef int lanes __attribute__((vector_size(16)));

static APART int add_lanes(const lanes *all, int count)
{
	lanes sum = { 0 };

	for (int i = 0; i < count; i++)
		sum += __builtin_shufflevector(all[i], all[i], 3, 1, 2, 0) * (lanes){ 1, 2, 3, 4 };
	return sum[0] + sum[1] + sum[2] + sum[3];
}

static APART int is_odd(unsigned n);

static APART int is_even(unsigned n)
{
	if (!n)
		return 1;
	TAIL return is_odd(n - 1);
}

static APART int is_odd(unsigned n)
{
	if (!n)
		return 0;
	TAIL return is_even(n - 1);
}

static int ascending(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

__attribute__((export_name("pages"))) size_t pages(void);
size_t pages(void)
{
	return __builtin_wasm_memory_size(0);
}

/* Each step outgrows the room that the last has left. */
static APART size_t grow_and_check(void)
{
	size_t dirty = 0;

	for (size_t more = 1; more < 100; more *= 3) {
		const char *fresh = (const char *)(__builtin_wasm_memory_grow(0, more) << 16);

		dirty += fresh[0] != 0 || fresh[(more << 16) - 1] != 0;
	}
	return dirty;
}

int main(int argc, char **argv)
{
	volatile int count = 24;
	size_t size = count * sizeof(int);
	int *numbers = aligned_alloc(sizeof(lanes), 2 * size);

	for (int i = 0; i < count; i++)
		numbers[i] = (int)((float)(i * 7919 % 31) * 1.5F);
	memcpy(numbers + count, numbers, size);
	memset(numbers, 0, size / 4);
	qsort(numbers, count, sizeof(int), ascending);
	printf("%d %d %zu\n", add_lanes((lanes *)numbers, count / 2), is_even(count),
	       grow_and_check());
	free(numbers);
	for (int i = 0; i < argc; i++)
		puts(argv[i]);
	return 3;
}
