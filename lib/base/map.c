#include "base/map.h"

#include <string.h>

#include "base/ranges.h"

#define LARGE_CAPACITY ((size_t)1 << 16)

static size_t home_of(const struct map *map, uint64_t key)
{
	return (size_t)((key * HASH_MULTIPLIER) >> 32) & (map->capacity - 1);
}

/* The key's entry, or the free one where it belongs. The table is never full. */
static struct map_entry *entry_for(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->entries[at].value && map->entries[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

/* The first free entry at or after the key's home, whatever lies between. */
static struct map_entry *free_entry_for(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->entries[at].value)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

/* A large table may get fuller, where its memory counts for more than a longer search. */
static bool holds(size_t capacity, size_t count)
{
	return count * 4 <= capacity * (capacity < LARGE_CAPACITY ? 2 : 3);
}

bool map_reserve(struct map *map, size_t extra)
{
	if (holds(map->capacity, map->count + extra))
		return true;

	struct map grown = {.count = map->count, .capacity = MAX(map->capacity * 2, 16)};

	while (!holds(grown.capacity, map->count + extra))
		grown.capacity *= 2;
	grown.entries = reallocarray(NULL, grown.capacity, sizeof(*grown.entries));
	if (!grown.entries)
		return false;
	/* A page from calloc() would fault twice, since an entry is read before it is written. */
	explicit_bzero(grown.entries, grown.capacity * sizeof(*grown.entries));
	for (size_t i = 0; i < map->capacity; i++)
		if (map->entries[i].value)
			*free_entry_for(&grown, map->entries[i].key) = map->entries[i];
	free(map->entries);
	*map = grown;
	return true;
}

void map_prefetch(const struct map *map, uint64_t key)
{
	if (map->capacity)
		__builtin_prefetch(&map->entries[home_of(map, key)]);
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? entry_for(map, key)->value : NULL;
}

bool map_put(struct map *map, uint64_t key, void *value)
{
	if (!map_reserve(map, 1))
		return false;

	struct map_entry *entry = entry_for(map, key);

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

static void remove_at(struct map *map, size_t hole)
{
	size_t mask = map->capacity - 1;

	/* Pull back each later entry of the run whose search would now stop at the hole. */
	for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
		if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].value = NULL;
	map->count--;
}

void *map_remove(struct map *map, uint64_t key)
{
	const struct map_entry *entry = map->count ? entry_for(map, key) : NULL;
	void *value = entry ? entry->value : NULL;

	if (value)
		remove_at(map, (size_t)(entry - map->entries));
	return value;
}

bool map_copy(struct map *copy, const struct map *map)
{
	if (!map->count)
		return true;

	struct map_entry *entries = reallocarray(NULL, map->capacity, sizeof(*entries));

	if (!entries)
		return false;
	memcpy(entries, map->entries, map->capacity * sizeof(*entries));
	*copy = (struct map){entries, map->count, map->capacity};
	return true;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){0};
}

/* Many blocks are freed several times faster in order of address, as malloc joins neighbours. */
void map_free_values(struct map *map)
{
	size_t count = 0;

	for (size_t i = 0; i < map->capacity; i++) {
		void *value = map->entries[i].value;

		if (value)
			map->entries[count++] = (struct map_entry){(uintptr_t)value, value};
	}
	if (map->capacity >= LARGE_CAPACITY)
		ranges_sort_items(map->entries, count, sizeof(*map->entries));
	for (size_t i = 0; i < count; i++)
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

/* Both halves of the product are kept, so that no later word can cancel a change in this one. */
static uint64_t fold(uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)word * HASH_MULTIPLIER;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(uint64_t seed, const void *data, size_t size)
{
	const uint8_t *bytes = data;
	uint64_t hash = fold(seed ^ HASH_MULTIPLIER) + size * HASH_MULTIPLIER, word;

	for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = fold(hash ^ word);
	}
	for (word = 0; size; size--)
		word = word << 8 | *bytes++;
	return fold(hash ^ word);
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

/* ---- Keys of bytes ---- */

/* What `by_hash` points to. Keys that collide simply have several entries with one hash. */
struct keyed_value {
	size_t key_size;
	size_t value_size;
	_Alignas(max_align_t) char value[]; /* the key follows it */
};

void *bytes_map_get(const struct bytes_map *map, const void *key, size_t key_size)
{
	const struct map *table = &map->by_hash;

	if (!table->count)
		return NULL;

	uint64_t hash = hash_bytes(0, key, key_size);
	struct keyed_value *keyed;

	for (size_t at = home_of(table, hash); (keyed = table->entries[at].value);
	     at = (at + 1) & (table->capacity - 1))
		if (table->entries[at].key == hash && keyed->key_size == key_size &&
		    (!key_size || !memcmp(keyed->value + keyed->value_size, key, key_size)))
			return keyed->value;
	return NULL;
}

void *bytes_map_add(struct bytes_map *map, const void *key, size_t key_size, size_t value_size)
{
	struct keyed_value *keyed = map_reserve(&map->by_hash, 1)
					    ? calloc(1, sizeof(*keyed) + value_size + key_size)
					    : NULL;
	uint64_t hash = hash_bytes(0, key, key_size);

	if (!keyed)
		return NULL;
	keyed->key_size = key_size;
	keyed->value_size = value_size;
	if (key_size)
		memcpy(keyed->value + value_size, key, key_size);
	*free_entry_for(&map->by_hash, hash) = (struct map_entry){hash, keyed};
	map->by_hash.count++;
	return keyed->value;
}

void *bytes_map_obtain(struct bytes_map *map, const void *key, size_t key_size, size_t value_size)
{
	return bytes_map_get(map, key, key_size) ?: bytes_map_add(map, key, key_size, value_size);
}

void bytes_map_remove(struct bytes_map *map, void *value)
{
	struct keyed_value *keyed = container_of(value, struct keyed_value, value);
	struct map *table = &map->by_hash;
	size_t at =
		home_of(table, hash_bytes(0, keyed->value + keyed->value_size, keyed->key_size));

	while (table->entries[at].value != keyed)
		at = (at + 1) & (table->capacity - 1);
	remove_at(table, at);
	free(keyed);
}

void *bytes_map_next(const struct bytes_map *map, size_t *position)
{
	struct keyed_value *keyed = map_next(&map->by_hash, position);

	return keyed ? keyed->value : NULL;
}

void bytes_map_free(struct bytes_map *map)
{
	map_free_values(&map->by_hash);
}
