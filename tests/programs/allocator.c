/*
 * An allocator that never frees, to be preloaded or linked in. Like jemalloc it has its own
 * operator new; like simpler ones, it builds its functions from each other.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static _Alignas(4096) char arena[1 << 30];
static size_t used;

static void *carve(size_t alignment, size_t size)
{
	size_t room = size + alignment + sizeof(size);
	size_t at = size < sizeof(arena) / 2 ? __atomic_fetch_add(&used, room, __ATOMIC_RELAXED)
					     : sizeof(arena);

	if (at + room > sizeof(arena)) {
		errno = ENOMEM;
		return NULL;
	}
	at = (at + sizeof(size) + alignment - 1) & -alignment;
	memcpy(arena + at - sizeof(size), &size, sizeof(size));
	return arena + at;
}

void *memalign(size_t alignment, size_t size)
{
	return carve(alignment, size);
}

void *malloc(size_t size)
{
	return memalign(16, size);
}

void free(void *block)
{
	if (block && (uintptr_t)block - (uintptr_t)arena >= sizeof(arena))
		__builtin_trap();
}

void *calloc(size_t count, size_t size)
{
	return memalign(16, count * size);
}

void *realloc(void *old, size_t size)
{
	void *block = malloc(size);
	size_t old_size;

	if (!block || !old)
		return block;
	memcpy(&old_size, (char *)old - sizeof(size), sizeof(size));
	return memcpy(block, old, old_size < size ? old_size : size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
	return (*block = memalign(alignment, size)) ? 0 : ENOMEM;
}

void *valloc(size_t size)
{
	return memalign(4096, size);
}

void *operator_new(size_t size) __asm__("_Znwm");
void *operator_new(size_t size)
{
	void *block = carve(16, size);

	return block ?: ((void *(*)(size_t))dlsym(RTLD_NEXT, "_Znwm"))(size);
}

/* It runs before the constructor of any library that is preloaded ahead of this one. */
__attribute__((constructor)) static void in_library_constructor(void)
{
	void *volatile block = malloc(55);

	free(block);
}

__attribute__((destructor)) static void report(void)
{
	printf("carved %s\n", used > 20000 ? "much" : "little");
}
