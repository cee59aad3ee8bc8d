/* A hash table from strings of bytes to pointers. All zeroes is an empty one. */
#pragma once

#include "tool.h"

struct table_entry {
	void *value; /* the table frees it */
	size_t key_size;
	char key[];
};

struct table_slot {
	uint64_t hash;
	struct table_entry *entry; /* NULL in a free slot */
};

struct table {
	struct table_slot *slots;
	size_t count;
	size_t capacity; /* 0 or a power of two */
};

/* NULL if the key is absent. */
void *table_get(const struct table *table, const void *key, size_t key_size);

/* Takes over `value`, which is one allocation. The key must be absent. */
void table_add(struct table *table, const void *key, size_t key_size, void *value);

/* A new array of the table's `count` values, in no order. */
void **table_values(const struct table *table);

void table_free(struct table *table);
