#include <stdlib.h>

/* There is one thread, and no comparison sorts. */
static int (*current_compare)(const void *, const void *, void *);
static void *current_context;

static int compare_in_context(const void *left, const void *right)
{
	return current_compare(left, right, current_context);
}

void qsort_r(void *items, size_t count, size_t size,
	     int (*compare)(const void *, const void *, void *), void *context)
{
	current_compare = compare;
	current_context = context;
	qsort(items, count, size, compare_in_context);
}
