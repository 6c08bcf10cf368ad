#include "base/map.h"

#include "base/memory.h"

#include <assert.h>

static size_t home_of(const struct map *map, uint64_t key)
{
	key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
	return (key ^ key >> 32) & (map->capacity - 1);
}

/* The slot that holds the key, or the free one where it belongs. */
static struct map_entry *slot_of(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->slots[at].value && map->slots[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->slots[at];
}

uint64_t map_get(const struct map *map, uint64_t key)
{
	return map->count ? slot_of(map, key)->value : 0;
}

void *map_get_pointer(const struct map *map, uint64_t key)
{
	return map->count ? slot_of(map, key)->pointer : NULL;
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 16;
	map->slots = NEW_ARRAY(struct map_entry, map->capacity);
	map_each(entry, &old)
		*slot_of(map, entry->key) = *entry;
	free(old.slots);
}

static void put(struct map *map, struct map_entry entry)
{
	assert(entry.value);
	if (map->count * 4 >= map->capacity * 3)
		grow(map);

	struct map_entry *slot = slot_of(map, entry.key);

	map->count += !slot->value;
	*slot = entry;
}

void map_set(struct map *map, uint64_t key, uint64_t value)
{
	put(map, (struct map_entry){ .key = key, .value = value });
}

void map_set_pointer(struct map *map, uint64_t key, void *pointer)
{
	put(map, (struct map_entry){ .key = key, .pointer = pointer });
}

void map_add(struct map *map, uint64_t key, uint64_t amount)
{
	uint64_t sum = map_get(map, key) + amount;

	if (sum)
		map_set(map, key, sum);
}

void map_remove(struct map *map, uint64_t key)
{
	if (!map_get(map, key))
		return;

	size_t mask = map->capacity - 1;
	size_t hole = slot_of(map, key) - map->slots;

	/* Pull back each later entry that a search could no longer reach across the hole. */
	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = 0;
	map->count--;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *entry)
{
	for (size_t at = entry ? entry - map->slots + 1 : 0; at < map->capacity; at++)
		if (map->slots[at].value)
			return &map->slots[at];
	return NULL;
}

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}
