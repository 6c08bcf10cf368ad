#include "base/intern.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

struct index_slot {
	uint32_t hash;
	uint32_t row_plus_one; /* zero in a free slot */
};

/* The bytes that identify row `id`. A row size of zero stands for a table of spans. */
static struct span key_of(const struct any_vec *rows, size_t row_size, uint32_t id)
{
	if (!row_size)
		return ((const struct span *)rows->items)[id];
	return (struct span){ (const char *)rows->items + id * row_size, row_size };
}

static uint32_t hash_of(struct span key)
{
	return (uint32_t)XXH3_64bits(key.bytes, key.size);
}

static void place(struct row_index *index, struct index_slot slot)
{
	uint32_t at = slot.hash & (index->capacity - 1);

	while (index->slots[at].row_plus_one)
		at = (at + 1) & (index->capacity - 1);
	index->slots[at] = slot;
}

static void make_room(struct row_index *index, size_t rows)
{
	struct row_index old = *index;

	if (rows * 4 <= (size_t)old.capacity * 3)
		return;
	for (index->capacity = 64; rows * 4 > (size_t)index->capacity * 3;)
		index->capacity *= 2;
	index->slots = NEW_ARRAY(struct index_slot, index->capacity);
	for (uint32_t at = 0; at < old.capacity; at++)
		if (old.slots[at].row_plus_one)
			place(index, old.slots[at]);
	free(old.slots);
}

/* The id of the row with this key; failing that, `new_id`, which is entered for it. */
static uint32_t probe(const struct any_vec *rows, struct row_index *index, size_t row_size,
		      struct span key, uint32_t new_id)
{
	uint32_t hash = hash_of(key);

	for (uint32_t at = hash;; at++) {
		struct index_slot *slot = &index->slots[at & (index->capacity - 1)];

		if (!slot->row_plus_one) {
			*slot = (struct index_slot){ hash, new_id + 1 };
			return new_id;
		}
		if (slot->hash != hash)
			continue;

		struct span held = key_of(rows, row_size, slot->row_plus_one - 1);

		if (held.size == key.size && !memcmp(held.bytes, key.bytes, key.size))
			return slot->row_plus_one - 1;
	}
}

/* A new key is given rows->count, and the caller must append it. */
static uint32_t find_or_claim(const struct any_vec *rows, struct row_index *index, size_t row_size,
			      struct span key)
{
	make_room(index, rows->count + 1);
	for (; index->rows < rows->count; index->rows++)
		probe(rows, index, row_size, key_of(rows, row_size, index->rows), index->rows);

	uint32_t id = probe(rows, index, row_size, key, rows->count);

	index->rows += id == rows->count;
	return id;
}

uint32_t any_table_intern(struct any_vec *rows, struct row_index *index, const void *row,
			  size_t row_size)
{
	uint32_t id = find_or_claim(rows, index, row_size, (struct span){ row, row_size });

	if (id == rows->count) {
		if (rows->count == rows->capacity)
			any_vec_grow(rows, rows->count + 1, row_size);
		memcpy((char *)rows->items + rows->count++ * row_size, row, row_size);
	}
	return id;
}

void row_index_free(struct row_index *index)
{
	free(index->slots);
	*index = (struct row_index){ 0 };
}

uint32_t strings_append(struct strings *strings, const void *bytes, size_t size)
{
	char *copy = arena_alloc(&strings->arena, size + 1);

	memcpy(copy, bytes, size);
	copy[size] = '\0';
	vec_push(&strings->spans, { copy, size });
	return strings->spans.count - 1;
}

uint32_t strings_intern(struct strings *strings, const void *bytes, size_t size)
{
	uint32_t id = find_or_claim((struct any_vec *)&strings->spans, &strings->spans.index, 0,
				    (struct span){ bytes, size });

	return id == strings->spans.count ? strings_append(strings, bytes, size) : id;
}

void strings_free(struct strings *strings)
{
	table_free(&strings->spans);
	arena_free(&strings->arena);
}
