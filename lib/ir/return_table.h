/*
 * The return addresses that tail calls have been seen with, as a trampoline looks them up. A key is
 * such an address plus a number that stands for the probe. The table is a hash table with linear
 * probing that never wraps, since its last slot stays empty.
 */
#pragma once

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#define RETURN_TABLE_SHIFT_MASK 63
#define RETURN_SLOT_SHIFT 4

enum return_state {
	RETURN_UNKNOWN,	 /* a trampoline rings the doorbell */
	RETURN_FOLLOWED, /* there is a site at the address */
	RETURN_UNFOLLOWED,
};

struct return_slot {
	uint64_t key; /* 0 in an empty slot */
	uint64_t state;
};

/* At an address that trampolines know. */
struct return_table {
	uint64_t slots; /* their address; in the low bits, how far to shift key * KEY_MULTIPLIER */
	uint64_t state_if_missing;
};

static_assert(offsetof(struct return_table, state_if_missing) ==
		      offsetof(struct return_slot, state),
	      "a trampoline reads the one in place of the other");
