/* A hash map from 64-bit keys to non-zero values or pointers. Zero-initialise. */
#pragma once

#include "base/compiler.h"

struct map_entry {
	uint64_t key;
	union { /* zero in a free slot */
		uint64_t value;
		void *pointer;
	};
};

struct map {
	struct map_entry *slots;
	size_t capacity;
	size_t count;
};

/* Zero or NULL for a key that is absent. */
uint64_t map_get(const struct map *map, uint64_t key);
void *map_get_pointer(const struct map *map, uint64_t key);

void map_set(struct map *map, uint64_t key, uint64_t value);
void map_set_pointer(struct map *map, uint64_t key, void *pointer);

/* Add to the key's value, which starts at zero. */
void map_add(struct map *map, uint64_t key, uint64_t amount);

void map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);

static inline uint64_t key_of_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* The used entry after `entry`, or the first after NULL; NULL at the end. */
struct map_entry *map_next(const struct map *map, const struct map_entry *entry);

/* In no particular order. The body must not add or remove keys. */
#define map_each(entry, map) \
	for (struct map_entry *entry = map_next((map), NULL); entry; entry = map_next((map), entry))
