/*
 * Loads libraries made from chain.c in turn, and runs each.
 * Usage: loader HOW ROUNDS LIBRARY MILLISECONDS [LIBRARY MILLISECONDS]...
 */
#include "spin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void *load_from_memory(const char *path)
{
	int memory = memfd_create("library", 0), file = open(path, O_RDONLY);
	char name[64];

	sendfile(memory, file, NULL, 1 << 24);
	close(file);
	snprintf(name, sizeof(name), "/proc/self/fd/%d", memory);
	return dlopen(name, RTLD_NOW);
}

/* As programs do that want their code on huge pages. */
static void move_to_anonymous_memory(void *code)
{
	char *page = (char *)code - (uintptr_t)code % 4096;
	char *copy = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, page, 4096);
	mprotect(copy, 4096, PROT_READ | PROT_EXEC);
	mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, page);
	mprotect(page, 4096, PROT_READ);
	mprotect(page, 4096, PROT_READ | PROT_EXEC);
}

static void hop_to_next_cpu(void)
{
	cpu_set_t next;

	CPU_ZERO(&next);
	CPU_SET((sched_getcpu() + 1) % sysconf(_SC_NPROCESSORS_ONLN), &next);
	sched_setaffinity(0, sizeof(next), &next);
}

int main(int argc, char **argv)
{
	const char *how = argv[1];

	if (!strcmp(how, "on-cue") && (puts("ready") < 0 || fflush(stdout) || getchar() < 0))
		return 1;
	for (long round = argument(argc, argv, 2, 1); round; round--) {
		for (int i = 3; i < argc; i += 2) {
			void *library = strcmp(how, "memfd") != 0 ? dlopen(argv[i], RTLD_NOW)
								  : load_from_memory(argv[i]);
			void (*outer)(long) = library ? dlsym(library, "outer") : NULL;

			if (!outer)
				return 1;
			if (!strcmp(how, "remap"))
				move_to_anonymous_memory(outer);
			if (!strcmp(how, "hop"))
				hop_to_next_cpu();
			printf("%p\n", (void *)outer);
			fflush(stdout);
			outer(argument(argc, argv, i + 1, 0));
			dlclose(library);
		}
	}
	return 0;
}
