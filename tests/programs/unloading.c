/* A thread marks a region through a plugin, unloads the plugin, and only then ends. */
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

static void *use_plugin(void *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	void (*begin)(const char *) = dlsym(plugin, "bprof_region_begin");

	begin("plugin");
	dlclose(plugin);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	return argc < 2 || pthread_create(&thread, NULL, use_plugin, argv[1]) ||
	       pthread_join(thread, NULL);
}
