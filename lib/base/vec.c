#include "base/vec.h"

#include <string.h>

void any_vec_grow(struct any_vec *vec, size_t capacity, size_t item_size)
{
	vec->capacity = MAX(capacity, vec->capacity * 2 + 4);
	vec->items = memory_resize(vec->items, vec->capacity, item_size);
}

void any_vec_resize(struct any_vec *vec, size_t count, size_t item_size)
{
	if (count > vec->capacity)
		any_vec_grow(vec, count, item_size);
	if (count > vec->count)
		memset((char *)vec->items + vec->count * item_size, 0,
		       (count - vec->count) * item_size);
	vec->count = count;
}

void any_vec_free(void *vec)
{
	struct any_vec *any = vec;

	free(any->items);
	*any = (struct any_vec){ 0 };
}

size_t count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * item_size) <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

int compare_leading_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
