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

/* The key's value, which is `size` zeroes if it was absent. */
void *table_obtain(struct table *table, const void *key, size_t key_size, size_t size);

/* Frees the key's value. The key must be present. */
void table_remove(struct table *table, const void *key, size_t key_size);

/* The values in no order, and then NULL. Start with *position at 0. */
void *table_next(const struct table *table, size_t *position);

void table_free(struct table *table);
