/* Allocations of known sizes from known functions. The argument names a scene. */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef REGIONS
#include <bprof.h>
#endif

#define APART __attribute__((noinline, used))

/* NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-optin.portability.UnixAPI) */

enum { THREADS = 4, HANDED = 5000, FORKS = 20 };

static volatile size_t too_much = SIZE_MAX / 2, nothing;

/* Neither optimised away nor a tail call. */
#define KEEP(call)                                             \
	({                                                     \
		void *block_ = (call);                         \
		__asm__ volatile("" : "+r"(block_)::"memory"); \
		block_;                                        \
	})

#define SITE(name, call)                   \
	APART static void *name(void *old) \
	{                                  \
		(void)old;                 \
		return KEEP(call);         \
	}

__attribute__((always_inline)) static inline void *posix_aligned(size_t alignment, size_t size)
{
	void *block;

	return posix_memalign(&block, alignment, size) ? NULL : block;
}

SITE(by_malloc, malloc(1000))
SITE(by_nothing, malloc(nothing))
SITE(by_calloc, calloc(30, 100))
SITE(by_realloc, realloc(old, 5000))
SITE(by_reallocarray, reallocarray(old, 70, 100))
SITE(by_memalign, memalign(256, 1100))
SITE(by_aligned_alloc, aligned_alloc(512, 1024))
SITE(by_posix_memalign, posix_aligned(4096, 1300))
SITE(by_valloc, valloc(1700))
SITE(by_failure, realloc(old, too_much))
SITE(kept_by_failure, malloc(1900))
SITE(in_constructor, malloc(77))
SITE(leaks, malloc(300))
SITE(handed_over, malloc(40))
SITE(in_child, malloc(111))
SITE(small, malloc(48))
SITE(medium, malloc(3000))
SITE(large, malloc(1 << 20))

__attribute__((constructor)) static void before_main(void)
{
	free(in_constructor(NULL));
}

static void free_aligned(void *block, uintptr_t alignment)
{
	assert(block && (uintptr_t)block % alignment == 0);
	free(block);
}

static void api(void)
{
	errno = EDOM;
	free(by_reallocarray(by_realloc(by_malloc(NULL))));
	free(by_calloc(NULL));
	free(by_nothing(NULL));
	free_aligned(by_memalign(NULL), 256);
	free_aligned(by_aligned_alloc(NULL), 512);
	free_aligned(by_posix_memalign(NULL), 4096);
	free_aligned(by_valloc(NULL), 4096);
	assert(errno == EDOM);
	assert(!by_failure(kept_by_failure(NULL)) && errno == ENOMEM);
	assert(!dlerror());
	for (int i = 0; i < 10; i++)
		leaks(NULL);
}

/* The peak is of 3 large blocks and 100 medium ones. Between them is a pause, for the curve. */
static void peak(void)
{
	void *blocks[200];

	for (int i = 0; i < 103; i++)
		blocks[i] = i < 3 ? large(NULL) : medium(NULL);
	usleep(20000);
	for (int i = 0; i < 103; i++)
		free(blocks[i]);
	for (int i = 0; i < 200; i++)
		blocks[i] = medium(NULL);
	usleep(20000);
	for (int i = 0; i < 200; i++)
		free(blocks[i]);
}

/* A unit is 1 MiB from each of three sizes, of which the medium ones leak. */
static void mix(long units)
{
	for (long unit = 0; unit < units; unit++) {
		for (int i = 0; i < (1 << 20) / 48; i++)
			free(small(NULL));
		for (int i = 0; i < (1 << 20) / 3000; i++)
			medium(NULL);
		free(large(NULL));
	}
}

static void *trade(void *unused)
{
	static void *shelf;

	for (int i = 0; i < HANDED; i++)
		free(__atomic_exchange_n(&shelf, handed_over(NULL), __ATOMIC_ACQ_REL));
	free(__atomic_exchange_n(&shelf, NULL, __ATOMIC_ACQ_REL));
	return unused;
}

/* Half of the children exit, and half run a scene of their own. */
static void forks(const char *program)
{
	pthread_t threads[THREADS];
	int status;

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, trade, NULL);
	for (int i = 0; i < FORKS; i++) {
		if (!fork()) {
			in_child(NULL);
			if (i % 2)
				execl(program, program, "api", NULL);
			_exit(0);
		}
		assert(wait(&status) > 0 && !status);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

APART static void descend(int depth)
{
	char room[1000];

	if (depth)
		descend(depth - 1);
	else
		leaks(NULL);
	KEEP(room);
}

APART static void coroutine(void)
{
	KEEP(small(NULL));
}

/* One stack that is larger than the ring, and one that is no thread's. */
static void stacks(void)
{
	static char stack[32768];
	ucontext_t here, there;

	descend(3000);
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	there.uc_link = &here;
	makecontext(&there, coroutine, 0);
	swapcontext(&here, &there);
}

/* Like a daemon, it closes what it did not open. Then it waits for a line, and gets busy. */
static void on_cue(long units)
{
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	printf("%d\n", getpid());
	fflush(stdout);
	getchar();
	mix(units);
	puts("done");
}

static void regions(void)
{
#ifdef REGIONS
	for (int i = 0; i < 1000; i++) {
		bprof_region_begin("inside");
		free(small(NULL));
		bprof_region_end();
		free(leaks(NULL));
	}
#endif
}

int main(int argc, char **argv)
{
	const char *scene = argv[1];
	long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	if (!strcmp(scene, "peak"))
		peak();
	else if (!strcmp(scene, "mix"))
		mix(number);
	else if (!strcmp(scene, "forks"))
		forks(argv[0]);
	else if (!strcmp(scene, "stacks"))
		stacks();
	else if (!strcmp(scene, "on-cue"))
		on_cue(number);
	else if (!strcmp(scene, "regions"))
		regions();
	else
		api();
	if (!strcmp(scene, "signal"))
		raise((int)number);
	if (!strcmp(scene, "_exit"))
		_exit(0);
	return 0;
}

/* NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-optin.portability.UnixAPI) */
