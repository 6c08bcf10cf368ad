/* For WebAssembly: three kinds of work, from nothing but calls to nothing but loops. */
#include <stdlib.h>
#include <string.h>

enum { WORDS = 50000, WORD_SIZE = 12, LIMIT = 1 << 20 };

unsigned recursion(unsigned n), sorting(unsigned rounds), sieve(unsigned rounds);

unsigned recursion(unsigned n)
{
	unsigned sum = n < 2 ? n : recursion(n - 1) + recursion(n - 2);

	__asm__("" : "+r"(sum)); /* or one of the calls would become a loop */
	return sum;
}

static int alphabetically(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

unsigned sorting(unsigned rounds)
{
	static char *words[WORDS];
	unsigned state = 1, sum = 0;

	while (rounds--) {
		for (int i = 0; i < WORDS; i++) {
			words[i] = calloc(1, WORD_SIZE);
			for (int at = 0; at < WORD_SIZE - 1; at++)
				words[i][at] = (char)('a' + ((state = state * 69069 + 1) >> 30));
		}
		qsort(words, WORDS, sizeof(*words), alphabetically);
		for (int i = 0; i < WORDS; i++) {
			sum = sum * 31 + words[i][WORD_SIZE / 2];
			free(words[i]);
		}
	}
	return sum;
}

unsigned sieve(unsigned rounds)
{
	static char is_composite[LIMIT];
	unsigned primes = 0;

	while (rounds--) {
		memset(is_composite, 0, LIMIT);
		for (unsigned n = 2; n < LIMIT; n++) {
			primes += !is_composite[n];
			for (unsigned multiple = 2 * n; !is_composite[n] && multiple < LIMIT;
			     multiple += n)
				is_composite[multiple] = 1;
		}
	}
	return primes;
}
