/* Counts the distinct words in a made-up text. tutorial.md finds out why it is slow. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 16384, VOCABULARY = 20000, LETTERS = 6 };

struct entry {
	struct entry *next;
	long count;
	char word[LETTERS + 1];
};

static struct entry *buckets[BUCKETS];
static long distinct;

static unsigned hash(const char *word)
{
	unsigned sum = 0;

	while (*word)
		sum += (unsigned char)*word++;
	return sum;
}

static struct entry *find(const char *word)
{
	struct entry **link = &buckets[hash(word) % BUCKETS];

	while (*link && strcmp((*link)->word, word) != 0)
		link = &(*link)->next;
	if (!*link) {
		*link = calloc(1, sizeof(**link));
		if (!*link)
			abort();
		memcpy((*link)->word, word, LETTERS);
		distinct++;
	}
	return *link;
}

static void make_up(char *word, unsigned seed)
{
	unsigned digits = seed % VOCABULARY * 2654435761U;

	for (int i = 0; i < LETTERS; i++, digits /= 26)
		word[i] = (char)('a' + digits % 26);
}

int main(int argc, char **argv)
{
	long words = argc > 1 ? strtol(argv[1], NULL, 10) : 500000;
	char word[LETTERS + 1] = "";
	unsigned seed = 1;

	for (long i = 0; i < words; i++) {
		seed = seed * 1664525 + 1013904223;
		make_up(word, seed >> 8);
		find(word)->count++;
	}
	printf("%ld words, %ld distinct\n", words, distinct);
	return 0;
}
