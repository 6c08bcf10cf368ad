/* A WebAssembly module that allocates all the time. Each export returns the bytes it asked for. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __wasm__
#define EXPORT(name) __attribute__((export_name(#name))) double name(int rounds)
#else
#define EXPORT(name) double name(int rounds)
#endif

struct node {
	struct node *children[2];
	char *key, *text;
	size_t length;
};

static uint64_t asked;

static unsigned next_random(void)
{
	static uint64_t state = 1;

	return (state = state * 6364136223846793005 + 1442695040888963407) >> 33;
}

static size_t counted(size_t size)
{
	asked += size;
	return size;
}

static void *checked(void *block)
{
	if (!block)
		abort();
	return block;
}

static char *copy_of(const char *text)
{
	size_t size = strlen(text) + 1;

	return memcpy(checked(malloc(counted(size))), text, size);
}

static struct node *find_or_add(struct node **place, const char *key)
{
	for (int order; *place && (order = strcmp(key, (*place)->key));)
		place = &(*place)->children[order > 0];
	if (!*place) {
		*place = checked(calloc(1, counted(sizeof(**place))));
		(*place)->key = copy_of(key);
	}
	return *place;
}

static void free_tree(struct node *node) /* NOLINT(misc-no-recursion) */
{
	if (!node)
		return;
	free_tree(node->children[0]);
	free_tree(node->children[1]);
	free(node->key);
	free(node->text);
	free(node);
}

static void add_entry(struct node **root)
{
	char key[64];

	snprintf(key, sizeof(key), "a rather long key, number %u", next_random() % 500);

	char *copy = copy_of(key);
	struct node *node = find_or_add(root, copy);
	size_t more = 1 + next_random() % 100;

	node->text = checked(realloc(node->text, counted(node->length + more)));
	memset(node->text + node->length, 'x', more);
	node->length += more;
	free(copy);
}

EXPORT(trees)
{
	while (rounds--) {
		struct node *root = NULL;

		for (int i = 0; i < 2000; i++)
			add_entry(&root);
		free_tree(root);
	}
	return (double)asked;
}

EXPORT(bare)
{
	static void *blocks[1024];

	for (long i = 0; i < 20000L * rounds; i++) {
		void **block = &blocks[next_random() % 1024];

		free(*block);
		*block = malloc(counted(16 + next_random() % 128));
	}
	return (double)asked;
}
