/* Interning: equal rows, or equal strings, get the same 32-bit id. Zero-initialise. */
#pragma once

#include "base/vec.h"

/* Built on the first lookup, so a table that is only read never pays for it. */
struct row_index {
	struct index_slot *slots;
	uint32_t capacity;
	uint32_t rows; /* how many of the table's rows it covers */
};

/*
 * A VEC whose rows can be interned. Rows are compared as bytes, so the type must have no padding.
 * Rows may also be appended with vec_push, but must not change once interning has begun.
 */
#define TABLE(type)                     \
	struct {                        \
		type *items;            \
		size_t count;           \
		size_t capacity;        \
		struct row_index index; \
	}

uint32_t any_table_intern(struct any_vec *rows, struct row_index *index, const void *row,
			  size_t row_size);

/* The id of the row, given as an initialiser; it is appended if it is new. */
#define table_intern(table, ...)                                                                   \
	({                                                                                         \
		typeof(*(table)->items) row_ = __VA_ARGS__;                                        \
		any_table_intern((struct any_vec *)(table), &(table)->index, &row_, sizeof(row_)); \
	})

void row_index_free(struct row_index *index);
#define table_free(table) (row_index_free(&(table)->index), vec_free(table))

struct span {
	const char *bytes;
	size_t size;
};

/* Strings or other runs of bytes. The copies never move, end in NUL and are aligned to 8. */
struct strings {
	TABLE(struct span) spans;
	struct arena arena;
};

uint32_t strings_intern(struct strings *strings, const void *bytes, size_t size);

/* Add a copy without looking for an equal one. */
uint32_t strings_append(struct strings *strings, const void *bytes, size_t size);

static inline const char *strings_get(const struct strings *strings, uint32_t id)
{
	return strings->spans.items[id].bytes;
}

void strings_free(struct strings *strings);
