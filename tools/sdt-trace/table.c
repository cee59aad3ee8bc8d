#include "table.h"

#include <stdlib.h>
#include <string.h>

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

static uint64_t hash_key(const char *key, size_t size)
{
	uint64_t hash = size;
	uint64_t word;

	for (; size >= sizeof(word); key += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, key, sizeof(word));
		hash = mix(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | (uint8_t)*key++;
	return mix(mix(hash, word), 0);
}

static inline struct table_slot *find(const struct table *table, const void *key, size_t key_size)
{
	uint64_t hash = hash_key(key, key_size);
	size_t mask = table->capacity - 1;

	for (size_t at = hash & mask; table->slots[at].entry; at = (at + 1) & mask) {
		const struct table_entry *entry = table->slots[at].entry;

		if (table->slots[at].hash == hash && entry->key_size == key_size &&
		    !memcmp(entry->key, key, key_size))
			return &table->slots[at];
	}
	return NULL;
}

void *table_get(const struct table *table, const void *key, size_t key_size)
{
	const struct table_slot *slot = table->count ? find(table, key, key_size) : NULL;

	return slot ? slot->entry->value : NULL;
}

static void place(struct table *table, struct table_slot slot)
{
	size_t mask = table->capacity - 1;
	size_t at = slot.hash & mask;

	while (table->slots[at].entry)
		at = (at + 1) & mask;
	table->slots[at] = slot;
	table->count++;
}

static void grow(struct table *table)
{
	struct table grown = {.capacity = table->capacity ? table->capacity * 2 : 16};

	grown.slots = allocate(grown.capacity, sizeof(*grown.slots));
	for (size_t i = 0; i < table->capacity; i++)
		if (table->slots[i].entry)
			place(&grown, table->slots[i]);
	free(table->slots);
	*table = grown;
}

void table_add(struct table *table, const void *key, size_t key_size, void *value)
{
	struct table_entry *entry = allocate(1, sizeof(*entry) + key_size);

	entry->value = value;
	entry->key_size = key_size;
	memcpy(entry->key, key, key_size);
	if (table->count * 2 >= table->capacity)
		grow(table);
	place(table, (struct table_slot){hash_key(key, key_size), entry});
}

void *table_obtain(struct table *table, const void *key, size_t key_size, size_t size)
{
	void *value = table_get(table, key, key_size);

	if (!value) {
		value = allocate(1, size);
		table_add(table, key, key_size, value);
	}
	return value;
}

static struct table_slot vacate(struct table *table, size_t at)
{
	struct table_slot slot = table->slots[at];

	table->slots[at].entry = NULL;
	table->count--;
	return slot;
}

void table_remove(struct table *table, const void *key, size_t key_size)
{
	size_t at = (size_t)(find(table, key, key_size) - table->slots);
	struct table_entry *entry = vacate(table, at).entry;

	free(entry->value);
	free(entry);
	/* Those that follow may have passed over this slot. */
	while (table->slots[at = (at + 1) & (table->capacity - 1)].entry)
		place(table, vacate(table, at));
}

void *table_next(const struct table *table, size_t *position)
{
	while (*position < table->capacity)
		if (table->slots[(*position)++].entry)
			return table->slots[*position - 1].entry->value;
	return NULL;
}

void table_free(struct table *table)
{
	for (size_t i = 0; i < table->capacity; i++) {
		if (table->slots[i].entry)
			free(table->slots[i].entry->value);
		free(table->slots[i].entry);
	}
	free(table->slots);
	*table = (struct table){0};
}
