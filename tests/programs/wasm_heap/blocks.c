/* A WebAssembly module whose every allocation is known. It imports only `callback`. */
#include <stdint.h>
#include <stdlib.h>

#ifdef __wasm__
#define EXPORT(name) __attribute__((export_name(#name), noinline)) int name(int count)
__attribute__((import_module("env"), import_name("callback")))
#else
#define EXPORT(name) int name(int count)
#endif
int callback(int count);

#define APART __attribute__((noinline))

static void *volatile seen;
static volatile size_t too_much = SIZE_MAX - 4096;

static void *see(void *block)
{
	seen = block;
	return block;
}

APART static void churn(int count)
{
	while (count--)
		free(see(malloc(100)));
}

APART static void leak(void)
{
	for (int i = 0; i < 10; i++)
		see(malloc(1000));
}

APART static void zeroed(void)
{
	free(see(calloc(30, 70)));
}

APART static void aligned(void)
{
	void *block;

	if (!posix_memalign(&block, 64, 300))
		see(block);
	free(see(aligned_alloc(128, 512)));
}

/* The second and third steps move the block, since others lie behind it. */
APART static void grow(void)
{
	void *block = NULL;

	for (size_t size = 2000; size <= 200000; size *= 10) {
		block = see(realloc(block, size));
		leak();
	}
	free(block);
}

/* Only the first succeeds, and its block stays. */
APART static int fail(void)
{
	void *block = see(malloc(77)), *place = block;

	return !see(malloc(too_much)) + !see(calloc(too_much, 2)) + !see(realloc(block, too_much)) +
	       !!posix_memalign(&place, 3, 8) + !see(aligned_alloc(64, too_much & -64));
}

APART static void empty(void)
{
	free(see(malloc(0))); /* NOLINT(*.UnixAPI) */
	free(see(NULL));
}

EXPORT(everything)
{
	churn(count);
	zeroed();
	aligned();
	grow();
	empty();
	return fail();
}

EXPORT(descend) /* NOLINT(misc-no-recursion) */
{
	see(count ? (void *)(intptr_t)descend(count - 1) : malloc(5)); /* NOLINT(*-int-to-ptr) */
	return count;
}

EXPORT(call_back)
{
	return callback(count) + 1;
}

/* Three bytes in four are of small blocks. */
APART static void large(void)
{
	free(see(malloc(32000)));
}

EXPORT(mix)
{
	for (int i = 0; i < count; i++) {
		churn(960);
		large();
	}
	return count;
}
