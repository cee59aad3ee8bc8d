/* The routines of the table of spans. Each has the site's rule in `argument`. */
#include "runtime/routines/routine.h"
#include "runtime/span_table.h"

INLINED uint64_t frame_word(uint64_t offset)
{
	return *(const uint64_t *)pointer_to(frame_address() + offset);
}

INLINED struct span_bucket *bucket_in_place(void *table, uint64_t position)
{
	return (struct span_bucket *)table + position;
}

/* Puts the key of the record so far in `last`. */
ROUTINE(find_span_key)
{
	const struct record *record = pointer_to(frame_word(FRAME_RECORD));

	call->held = 0;
	call->last = span_key(pointer_to(call->argument), record->payload, call->record);
	return true;
}

/* Takes the key in `last` and the table in `held`. It succeeds if a span ends that is quick. */
ROUTINE(step_span)
{
	const struct span_rule *rule = pointer_to(call->argument);
	const struct ring *ring = reserved_ring();
	uint64_t key = call->last;
	void *table = pointer_to(call->held);

	call->last = call->held = 0;
	return span_take_step(rule, key, span_owner(rule, ring->pid, ring->tid),
			      frame_word(FRAME_TICKS), bucket_in_place, table);
}
