/* The routine that tells whether a tail call's return address has a site yet. */
#include "ir/return_table.h"
#include "runtime/routines/routine.h"
#include "runtime/table.h"

/* Replaces the key in `last` by its state in the table at `argument`. Fails if that is unknown. */
ROUTINE(look_up_return)
{
	const struct return_table *table = pointer_to(call->argument);
	const volatile struct return_slot *slot =
		table_first_slot(table->slots, call->last, sizeof(*slot));
	uint64_t key;

	while ((key = slot->key) != call->last && key)
		slot++;
	call->last = key == call->last ? slot->state : table->state_if_missing;
	return call->last != RETURN_UNKNOWN;
}
