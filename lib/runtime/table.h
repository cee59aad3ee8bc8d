/*
 * The hash tables that the monitor writes and threads search without a lock: the index of rings,
 * and the return table. Each has a power of two of first slots, and spare slots after them, so that
 * linear probing never wraps. One word, the table's handle, holds both its address and its size, so
 * the monitor can switch to a larger table with one store.
 */
#pragma once

#include "runtime/freestanding.h"
#include "shm/layout.h"

/* The slots are aligned to 64 bytes, and there are 2^bits first slots. */
INLINED uint64_t table_handle(uint64_t runtime_address, unsigned int bits)
{
	return runtime_address | (64 - bits);
}

/* The position at which the search for a key starts. */
INLINED uint64_t table_first_position(uint64_t key, unsigned int bits)
{
	return key * KEY_MULTIPLIER >> (64 - bits);
}

INLINED const void *table_first_slot(uint64_t handle, uint64_t key, size_t slot_size)
{
	uint64_t shift = handle & TABLE_SHIFT_MASK;

	return pointer_to(handle - shift +
			  table_first_position(key, 64 - (unsigned int)shift) * slot_size);
}
