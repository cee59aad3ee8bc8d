/*
 * Following a tail call through the PLT or a pointer, without touching its return address.
 *
 * Where such a call leads is only known as it happens, but so is the address that it will return
 * to. The trampoline at the jump looks that address up in a table in the arena. If it is new, the
 * thread rings the doorbell, and the monitor stops the space and arms a site there. The thread then
 * comes to the jump again. The reader pairs the two by frame, and leaves the stop out of the time.
 */
#pragma once

#include "base/map.h"
#include "base/range.h"
#include "base/vec.h"
#include "ir/return_table.h"

struct site;
struct injection;
struct sites;
struct address_space;

struct known_return {
	uint64_t key;
	uint64_t runtime_address;
	enum return_state state;
	uint32_t site_id; /* of the site that is to be there, or 0 */
};

/* What a space knows of return addresses. It is forgotten with the trampolines, as the table is. */
struct tail_calls {
	VEC(struct known_return) returns;
	struct map index;	 /* by key */
	VEC(uint64_t) new_sites; /* runtime addresses that wait for a hold */
	size_t settled;		 /* so do the returns after these */
	size_t written;		 /* the table has these */
	uint64_t table;		 /* runtime addresses; 0 until a trampoline needs them */
	uint64_t slots;
	unsigned int bits;
};

enum return_state tail_calls_state(const struct address_space *space, uint64_t key);

/* For an unknown key at a site of this site: finds the caller's sites, and holds the space. */
void tail_calls_learn(struct address_space *space, uint64_t site_address,
		      const struct site *departure, uint64_t key);

/* Makes room in the arena for the table, or a larger one. Without `needed`, only if there is one.
 */
void tail_calls_reserve(struct address_space *space, struct injection *injection,
			const struct code_range *near, bool needed);

/* After the arena is written, and before the jumps: lets the waiting calls be followed. */
void tail_calls_publish(struct address_space *space);

/* Code there has gone, and other code may take its place. */
void tail_calls_forget(struct address_space *space, const struct code_range *extent);

MUST_CHECK bool tail_calls_copy(struct tail_calls *to, const struct tail_calls *from);
void tail_calls_free(struct tail_calls *tail_calls);
