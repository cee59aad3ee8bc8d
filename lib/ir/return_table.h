/*
 * The return addresses that tail calls have been seen with, as a trampoline looks them up. A key is
 * such an address plus a number that stands for the probe. The table is a hash table with linear
 * probing that never wraps, since its last slot stays empty.
 */
#pragma once

#include <stdint.h>

enum return_state {
	RETURN_UNKNOWN,	 /* a trampoline rings the doorbell */
	RETURN_FOLLOWED, /* there is a site at the address */
	RETURN_UNFOLLOWED,
};

struct return_slot {
	uint64_t key; /* 0 in an empty slot */
	uint64_t state;
};

/* The table's header, at an address that trampolines know. */
struct return_table {
	uint64_t slots; /* their handle; see runtime/table.h */
	uint64_t state_if_missing;
};
