/*
 * The return addresses that tail calls have been seen with in one address space. They are forgotten
 * with the trampolines, as their table in the arena is. tail_calls.h explains the mechanism.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "ir/return_table.h"

struct known_return {
	uint64_t key;
	uint64_t runtime_address;
	enum return_state state;
	uint32_t site_id; /* of the site that is to be there, or 0 */
};

struct return_addresses {
	VEC(struct known_return) all;
	struct map index;	 /* positions in `all`, by key */
	VEC(uint64_t) new_sites; /* the runtime addresses of sites that are still to be armed */
	size_t settled;		 /* how many of `all` have their final state */
	size_t written;		 /* how many of them the table has */
	uint64_t table;		 /* a runtime address; 0 until a trampoline needs the table */
	uint64_t slots;		 /* the runtime address of its slots */
	unsigned int bits;
};

/* NULL if the key is unknown. */
struct known_return *return_addresses_find(const struct return_addresses *returns, uint64_t key);

/* These return false if memory ran out. */
MUST_CHECK bool return_addresses_add(struct return_addresses *returns, struct known_return known);
MUST_CHECK bool return_addresses_index(struct return_addresses *returns);
MUST_CHECK bool return_addresses_copy(struct return_addresses *to,
				      const struct return_addresses *from);

void return_addresses_free(struct return_addresses *returns);
