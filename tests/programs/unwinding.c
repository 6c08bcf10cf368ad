/* Stacks that trouble unwinders. The first argument picks one. */
#include "spin.h"

#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

static long milliseconds = 150;
static volatile sig_atomic_t handled;

NAMED void work(void)
{
	spin(milliseconds);
}

NAMED void inner_handler(int number)
{
	work();
	handled = number;
}

NAMED void outer_handler(int number)
{
	raise(SIGUSR1);
	handled = number;
}

NAMED void interrupted(void (*handler)(int), int flags)
{
	static char other_stack[1 << 17];

	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	signal(SIGUSR1, inner_handler);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	ualarm(2000, 0);
	while (!handled)
		;
}

NAMED void aligned_and_variable(int size)
{
	char variable[size];
	char aligned[64] __attribute__((aligned(64)));

	__asm__ volatile("" : : "r"(variable), "r"(aligned) : "memory");
	work();
	__asm__ volatile("" : : "r"(variable), "r"(aligned) : "memory");
}

NAMED void ask_the_time(void)
{
	struct timespec now;

	for (long end = thread_microseconds() + 1000 * milliseconds; thread_microseconds() < end;)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

NAMED void clear_memory(void)
{
	static char bytes[1 << 18];

	for (long end = thread_microseconds() + 1000 * milliseconds; thread_microseconds() < end;) {
		memset(bytes, (int)end, sizeof(bytes));
		__asm__ volatile("" : : "r"(bytes) : "memory");
	}
}

/* A false lead: pushing_loop puts an address inside it on the stack. */
NAMED int tiny(int x)
{
	NO_TAIL_CALL();
	return x + 1;
}

NAMED void call_library(void)
{
	int (*volatile unused)(int) = NULL;

	for (long end = thread_microseconds() + 1000 * milliseconds; thread_microseconds() < end;)
		for (int i = 0; i < 100000 && !unused; i++)
			handled = getpagesize();
}

/* Neither has unwind tables, and the second moves the stack pointer. */
void bare_loop(long steps);
void pushing_loop(long steps);
#ifdef __aarch64__
__asm__(".text\n"
	".type bare_loop, @function\n"
	"bare_loop: subs x0, x0, 1; b.ne bare_loop; ret\n"
	".size bare_loop, . - bare_loop\n"
	".type pushing_loop, @function\n"
	"pushing_loop: str x30, [sp, -32]!; adr x30, tiny + 4\n"
	"1: subs x0, x0, 1; b.ne 1b; ldr x30, [sp], 32; ret\n"
	".size pushing_loop, . - pushing_loop\n");
#else
__asm__(".text\n"
	".type bare_loop, @function\n"
	"bare_loop: dec %rdi; jnz bare_loop; ret\n"
	".size bare_loop, . - bare_loop\n"
	".type pushing_loop, @function\n"
	"pushing_loop: lea tiny+1(%rip), %rax; push %rax\n"
	"1: dec %rdi; jnz 1b; pop %rax; ret\n"
	".size pushing_loop, . - pushing_loop\n");
#endif

NAMED void call_assembly(void)
{
	for (long end = thread_microseconds() + 1000 * milliseconds; thread_microseconds() < end;) {
		bare_loop(300000);
		pushing_loop(300000);
	}
}

NAMED _Noreturn void work_and_exit(void)
{
	work();
	_exit(0);
}

NAMED void ends_in_call(void)
{
	work_and_exit(); /* the call that never returns */
}

NAMED void fiber_entry(void)
{
	work();
	NO_TAIL_CALL();
}

NAMED void run_fiber(void)
{
#ifndef NO_FIBERS
	static void *stack[1 << 14];
	static ucontext_t home, fiber;

	/* Dirt that looks like return addresses. */
	for (size_t i = 0; i < sizeof(stack) / sizeof(*stack); i++)
		stack[i] = __builtin_return_address(0);
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &home;
	makecontext(&fiber, fiber_entry, 0);
	swapcontext(&home, &fiber);
#endif
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = { { "vdso", ask_the_time },	    { "memset", clear_memory },
		      { "plt", call_library },	    { "assembly", call_assembly },
		      { "noreturn", ends_in_call }, { "fiber", run_fiber } };

	milliseconds = argument(argc, argv, 2, milliseconds);
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		if (!strcmp(argv[1], cases[i].name))
			cases[i].run();
	if (!strcmp(argv[1], "signal"))
		interrupted(inner_handler, 0);
	if (!strcmp(argv[1], "nested-signal"))
		interrupted(outer_handler, 0);
	if (!strcmp(argv[1], "alternate-stack"))
		interrupted(inner_handler, SA_ONSTACK);
	if (!strcmp(argv[1], "aligned"))
		aligned_and_variable(argc * 100);
	return 0;
}
