#include "monitor/patch/span_steps.h"

#include "monitor/patch/patch_points.h"
#include "runtime/saved_table.h"

/* Copies of the buckets that one step looks at, of a table in the target. */
struct loans {
	struct address_space *space;
	size_t count;
	struct loan {
		uint64_t runtime_address;
		struct span_bucket before, after;
	} items[2];
};

static struct span_bucket *borrow_bucket(void *table, uint64_t position)
{
	struct loans *loans = table;
	uint64_t address = loans->space->saved.runtime_address + SAVED_SPANS_OFFSET +
			   position * sizeof(struct span_bucket);
	struct loan *loan = loans->items;

	for (; loan < loans->items + loans->count; loan++)
		if (loan->runtime_address == address)
			return &loan->after;
	loans->count++;
	loan->runtime_address = address;
	if (!address_space_read(loans->space, address, &loan->before, sizeof(loan->before)))
		loan->before = (struct span_bucket){0};
	loan->after = loan->before;
	return &loan->after;
}

/* A trampoline may take the same free cell meanwhile, and one of the two keys is then forgotten. */
static void give_back(const struct loans *loans)
{
	for (const struct loan *loan = loans->items; loan < loans->items + loans->count; loan++)
		for (size_t i = 0; i < SPAN_WAYS; i++) {
			const struct span_cell *cell = &loan->after.cells[i];

			if (memcmp(cell, &loan->before.cells[i], sizeof(*cell)) != 0)
				address_space_write(loans->space,
						    loan->runtime_address + i * sizeof(*cell), cell,
						    sizeof(*cell));
		}
}

static struct span_bucket *own_bucket(void *table, uint64_t position)
{
	return (struct span_bucket *)((uint8_t *)table + SAVED_SPANS_OFFSET) + position;
}

bool span_steps_take(struct thread *thread, const struct span_rule *rule, uint64_t key,
		     uint64_t ticks)
{
	struct saved_values *saved = &thread->space->saved;
	uint64_t owner = span_owner(rule, thread->process->pid, thread->tid);

	if (saved->runtime_address) {
		struct loans loans = {.space = thread->space};
		bool is_quick = span_take_step(rule, key, owner, ticks, borrow_bucket, &loans);

		give_back(&loans);
		return is_quick;
	}
	/* A table of our own would miss the hits of trampolines. */
	if (!hooks_trap(thread->space) || thread->space->armed.trampolines.count)
		return false;
	if (!saved->own)
		saved->own = calloc(1, SAVED_TABLE_SIZE);
	return saved->own && span_take_step(rule, key, owner, ticks, own_bucket, saved->own);
}
