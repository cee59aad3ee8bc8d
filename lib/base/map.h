/*
 * The one hash table, with open addressing and linear probing. `struct map` takes 64-bit keys to
 * non-NULL pointers, and `struct bytes_map` puts keys of any length on top of it. For both, all
 * zeroes is an empty table.
 */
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

/* Makes room for `extra` more keys at once, which spares growing by steps. False if memory ran out.
 */
MUST_CHECK bool map_reserve(struct map *map, size_t extra);

/* For a long run of keys: has the processor fetch the entry of one that is soon to be used. */
void map_prefetch(const struct map *map, uint64_t key);

/* Adds or replaces. False if memory ran out. */
MUST_CHECK bool map_put(struct map *map, uint64_t key, void *value);

/* The key's value, which is `size` new zeroes if it had none. NULL if memory ran out. */
void *map_obtain(struct map *map, uint64_t key, size_t size);

/* These two serve a table whose values are positions in an array. */
MUST_CHECK bool map_put_index(struct map *map, uint64_t key, size_t index);
bool map_get_index(const struct map *map, uint64_t key, size_t *index);

/* Returns the value that the key had, or NULL. */
void *map_remove(struct map *map, uint64_t key);

/* `copy` must be empty, and gets the same values. False if memory ran out. */
MUST_CHECK bool map_copy(struct map *copy, const struct map *map);

void map_free(struct map *map);

/* Frees the values too, with free(). */
void map_free_values(struct map *map);

/* The table's one copy of a string, made if need be; NULL if memory ran out. */
const char *map_intern(struct map *map, const char *text);

/* Interns the first `length` bytes of `text`, none of which is a NUL. */
const char *map_intern_part(struct map *map, const char *text, size_t length);

/* The next value at or after *position, which starts at 0; NULL at the end. */
void *map_next(const struct map *map, size_t *position);

/* Sets the variable `value` to each value in turn. The map must not change meanwhile. */
#define map_each(value, map) \
	for (size_t position_##value = 0; ((value) = map_next(map, &position_##value));)

#define AUTO_MAP __attribute__((cleanup(map_free)))

/* Makes a key out of bytes. To chain several pieces, pass one result as the next `seed`. */
uint64_t hash_bytes(uint64_t seed, const void *data, size_t size);

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15) /* 2 to the 64, over the golden ratio */

/* Makes a key out of words, which are chained through `seed`. */
static inline uint64_t hash_mix(uint64_t seed, uint64_t word)
{
	uint64_t product = (seed ^ word) * HASH_MULTIPLIER;

	return product ^ product >> 32;
}

/* ---- Keys of bytes ---- */

/*
 * This table allocates each value together with a copy of its key, and frees both. Values never
 * move.
 */
struct bytes_map {
	struct map by_hash;
};

static inline size_t bytes_map_count(const struct bytes_map *map)
{
	return map->by_hash.count;
}

/* NULL if the key is absent. */
void *bytes_map_get(const struct bytes_map *map, const void *key, size_t key_size);

/* Adds a key that is absent, and returns its value, which is zeroed. NULL if memory ran out. */
void *bytes_map_add(struct bytes_map *map, const void *key, size_t key_size, size_t value_size);

/* Returns the key's value, and adds the key first if it is absent. NULL if memory ran out. */
void *bytes_map_obtain(struct bytes_map *map, const void *key, size_t key_size, size_t value_size);

/* Frees one of the table's values, with its key. */
void bytes_map_remove(struct bytes_map *map, void *value);

/* The next value at or after *position, which starts at 0; NULL at the end. */
void *bytes_map_next(const struct bytes_map *map, size_t *position);

/* Sets the variable `value` to each value in turn. The table must not change meanwhile. */
#define bytes_map_each(value, map) \
	for (size_t position_##value = 0; ((value) = bytes_map_next(map, &position_##value));)

void bytes_map_free(struct bytes_map *map);
