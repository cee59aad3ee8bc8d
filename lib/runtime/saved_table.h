/*
 * The values that the entries of calls save for their returns, where a return has to read memory
 * through one. Calls pair by frame and not by thread, so the table is the process's, and a key
 * stands for a frame, a probe and one of its values.
 *
 * It is only a cache. The host has each value from the entry's record, and checks what the return
 * has used against that. So a value that was pushed out or is stale makes a field unavailable,
 * never wrong.
 */
#pragma once

#include "runtime/span_table.h"
#include "runtime/table.h"

#define SAVED_BITS 15
#define SAVED_WINDOW 16 /* a key lies within this many slots from its first */

/*
 * A slot is in use until the call has returned. Then it keeps its tag, but any other key may take
 * it.
 */
#define SAVED_IN_USE UINT64_C(1)

/* Added to the table's address, this has save_value leave the key's slot alone if it is in use. */
#define SAVED_KEEPS_FIRST UINT64_C(1)

struct saved_slot {
	uint64_t tag; /* 0 if the slot has never been used */
	uint64_t value;
};

/* The table of spans follows the slots, in the same memory. */
#define SAVED_SPANS_OFFSET ((((size_t)1 << SAVED_BITS) + 256) * sizeof(struct saved_slot))
#define SAVED_TABLE_SIZE (SAVED_SPANS_OFFSET + SPAN_TABLE_SIZE)

/* The offset of the key's first slot in the table. */
INLINED uint64_t saved_window_offset(uint64_t key)
{
	return table_first_position(key, SAVED_BITS) * sizeof(struct saved_slot);
}

INLINED uint64_t saved_tag(uint64_t key)
{
	return key << 1 | SAVED_IN_USE;
}

INLINED struct saved_slot *saved_find(struct saved_slot *window, uint64_t tag)
{
	ROLLED
	for (struct saved_slot *slot = window; slot < window + SAVED_WINDOW; slot++) {
		uint64_t found = load_shared(&slot->tag);

		if ((found | SAVED_IN_USE) == tag)
			return slot;
		if (!found)
			break;
	}
	return NULL;
}

/*
 * Chooses the slot that a tag is to take, and gives the tag that it has now. If all are in use,
 * some are likely to be of calls that an exception has ended, and the tag decides which one goes.
 */
INLINED struct saved_slot *saved_choose(struct saved_slot *window, uint64_t tag, uint64_t *old)
{
	struct saved_slot *slot = saved_find(window, tag);

	if (slot && ((*old = load_shared(&slot->tag)) | SAVED_IN_USE) == tag)
		return slot;
	ROLLED
	for (slot = window; slot < window + SAVED_WINDOW; slot++)
		if (!((*old = load_shared(&slot->tag)) & SAVED_IN_USE))
			return slot;
	slot = window + tag / 32 % SAVED_WINDOW;
	*old = load_shared(&slot->tag);
	return slot;
}
