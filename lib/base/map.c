#include "base/map.h"

#include <string.h>

static size_t home_of(const struct map *map, uint64_t key)
{
	return (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & (map->capacity - 1);
}

/* The key's entry, or the free one where it belongs. The table is never full. */
static struct map_entry *probe(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->entries[at].value && map->entries[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

static bool grow(struct map *map)
{
	struct map grown = {.count = map->count, .capacity = MAX(map->capacity * 2, 16)};

	grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
	if (!grown.entries)
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->entries[i].value)
			*probe(&grown, map->entries[i].key) = map->entries[i];
	free(map->entries);
	*map = grown;
	return true;
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? probe(map, key)->value : NULL;
}

bool map_put(struct map *map, uint64_t key, void *value)
{
	if (map->count * 2 >= map->capacity && !grow(map))
		return false;

	struct map_entry *entry = probe(map, key);

	map->count += !entry->value;
	*entry = (struct map_entry){key, value};
	return true;
}

void *map_obtain(struct map *map, uint64_t key, size_t size)
{
	void *value = map_get(map, key);

	if (value)
		return value;
	value = calloc(1, size);
	if (value && !map_put(map, key, value))
		free(take_pointer(value));
	return value;
}

bool map_put_index(struct map *map, uint64_t key, size_t index)
{
	return map_put(map, key, as_pointer(index + 1));
}

bool map_get_index(const struct map *map, uint64_t key, size_t *index)
{
	uintptr_t value = (uintptr_t)map_get(map, key);

	if (value)
		*index = value - 1;
	return value != 0;
}

void *map_remove(struct map *map, uint64_t key)
{
	if (!map->count)
		return NULL;

	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(probe(map, key) - map->entries);
	void *value = map->entries[hole].value;

	if (!value)
		return NULL;
	/* Pull back each later entry of the run whose search would now stop at the hole. */
	for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
		if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].value = NULL;
	map->count--;
	return value;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){0};
}

void map_free_values(struct map *map)
{
	for (size_t i = 0; i < map->capacity; i++)
		free(map->entries[i].value);
	map_free(map);
}

void *map_next(const struct map *map, size_t *position)
{
	while (*position < map->capacity) {
		void *value = map->entries[(*position)++].value;

		if (value)
			return value;
	}
	return NULL;
}

uint64_t hash_bytes(uint64_t seed, const void *data, size_t size)
{
	const uint8_t *bytes = data;
	uint64_t hash = seed ^ UINT64_C(0xcbf29ce484222325); /* FNV-1a */

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
	return hash;
}

const char *map_intern_part(struct map *map, const char *text, size_t length)
{
	uint64_t key = hash_bytes(0, text, length);
	char *copy;

	while ((copy = map_get(map, key)) && (strncmp(copy, text, length) != 0 || copy[length]))
		key++;
	if (copy)
		return copy;
	copy = strndup(text, length);
	if (copy && map_put(map, key, copy))
		return copy;
	free(copy);
	return NULL;
}

const char *map_intern(struct map *map, const char *text)
{
	return map_intern_part(map, text, strlen(text));
}
