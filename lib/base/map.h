/* A hash table from 64-bit keys to non-NULL pointers. All zeroes is an empty one. */
#pragma once

#include "base/util.h"

struct map_entry {
	uint64_t key;
	void *value; /* NULL in a free entry */
};

struct map {
	struct map_entry *entries;
	size_t count;
	size_t capacity; /* 0 or a power of two */
};

void *map_get(const struct map *map, uint64_t key);

/* Adds or replaces. False if memory ran out. */
MUST_CHECK bool map_put(struct map *map, uint64_t key, void *value);

/* The key's value, which is `size` new zeroes if it had none. NULL if memory ran out. */
void *map_obtain(struct map *map, uint64_t key, size_t size);

/* For a table whose values are positions in an array. */
MUST_CHECK bool map_put_index(struct map *map, uint64_t key, size_t index);
bool map_get_index(const struct map *map, uint64_t key, size_t *index);

/* Returns the value that the key had, or NULL. */
void *map_remove(struct map *map, uint64_t key);

void map_free(struct map *map);

/* Frees the values too, with free(). */
void map_free_values(struct map *map);

/* The table's one copy of a string, made if need be; NULL if memory ran out. */
const char *map_intern(struct map *map, const char *text);
/* The same for `length` bytes, none of which is a NUL. */
const char *map_intern_part(struct map *map, const char *text, size_t length);

/* The next value at or after *position, which starts at 0; NULL at the end. */
void *map_next(const struct map *map, size_t *position);

/* Sets the variable `value` to each value in turn. The map must not change meanwhile. */
#define map_each(value, map) \
	for (size_t position_##value = 0; ((value) = map_next(map, &position_##value));)

#define AUTO_MAP __attribute__((cleanup(map_free)))

/* For making a key out of bytes; `seed` chains several pieces. */
uint64_t hash_bytes(uint64_t seed, const void *data, size_t size);

/* The same out of words. */
static inline uint64_t hash_mix(uint64_t seed, uint64_t word)
{
	uint64_t product = (seed ^ word) * UINT64_C(0x9e3779b97f4a7c15);

	return product ^ product >> 32;
}
