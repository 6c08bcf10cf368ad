/*
 * After a calm, loads libraries made from chain.c one by one, runs each, and deletes it.
 * Usage: plugins CALM_MILLISECONDS MILLISECONDS LIBRARY...
 */
#include "spin.h"

#include <dlfcn.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	spin(5);
	usleep(1000 * argument(argc, argv, 1, 0));
	for (int i = 3; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*outer)(long) = library ? dlsym(library, "outer") : NULL;

		if (!outer)
			return 1;
		outer(argument(argc, argv, 2, 0));
		dlclose(library);
		unlink(argv[i]);
	}
	return 0;
}
