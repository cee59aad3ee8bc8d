/* The bytes by which something is looked up. A lack of memory is remembered, and checked once. */
#pragma once

#include "base/vec.h"

/* All zeroes is an empty one. */
struct key {
	struct bytes bytes;
	bool out_of_memory;
};

static inline void key_clear(struct key *key)
{
	key->bytes.count = 0;
}

static inline void key_add(struct key *key, const void *data, size_t size)
{
	if (unlikely(!vec_reserve(&key->bytes, size + 1))) {
		key->out_of_memory = true;
		return;
	}
	memcpy(key->bytes.items + key->bytes.count, data, size);
	key->bytes.count += size;
}

static inline void key_add_word(struct key *key, uint64_t word)
{
	key_add(key, &word, sizeof(word));
}

/* With its NUL, so that two texts in a row stay apart. */
static inline void key_add_text(struct key *key, const char *text)
{
	key_add(key, text, strlen(text) + 1);
}
