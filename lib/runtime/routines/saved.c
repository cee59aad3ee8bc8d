/*
 * The routines of the table of saved values. Each has its key in `last`, and the table in
 * `argument`.
 */
#include "runtime/routines/routine.h"
#include "runtime/saved_table.h"

INLINED struct saved_slot *window_of(const struct call *call)
{
	return pointer_to((call->argument & ~SAVED_KEEPS_FIRST) + saved_window_offset(call->last));
}

INLINED bool change_tag(struct saved_slot *slot, uint64_t old, uint64_t tag)
{
	return __atomic_compare_exchange_n(&slot->tag, &old, tag, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}

/* Saves `held`, and makes it the last value. */
ROUTINE(save_value)
{
	uint64_t tag = saved_tag(call->last), old;

	for (unsigned int tries = 0; call->argument > SAVED_KEEPS_FIRST && tries < SAVED_WINDOW;
	     tries++) {
		struct saved_slot *slot = saved_choose(window_of(call), tag, &old);

		if (old == tag && call->argument & SAVED_KEEPS_FIRST)
			break;
		if (change_tag(slot, old, tag)) {
			store_shared(&slot->value, call->held);
			break;
		}
	}
	call->last = call->held;
	return true;
}

ROUTINE(find_saved)
{
	const struct saved_slot *slot =
		call->argument ? saved_find(window_of(call), saved_tag(call->last)) : NULL;

	if (slot)
		call->last = load_shared(&slot->value);
	return slot;
}

/* Only a table that is too full takes a slot that is in use, so a plain store will do. */
ROUTINE(release_saved)
{
	uint64_t tag = saved_tag(call->last);
	struct saved_slot *slot = call->argument ? saved_find(window_of(call), tag) : NULL;

	if (slot && load_shared(&slot->tag) == tag)
		store_shared(&slot->tag, tag & ~SAVED_IN_USE);
	return true;
}
