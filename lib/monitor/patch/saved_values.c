#include "monitor/patch/saved_values.h"

#include <sys/syscall.h>

#include "monitor/process/address_space.h"
#include "monitor/ring/ring_mapping.h"
#include "runtime/saved_table.h"

void saved_values_map(struct address_space *space, struct injection *injection)
{
	struct saved_values *saved = &space->saved;

	if (saved->is_tried)
		return;
	saved->is_tried = true;
	if (space->limits.no_jumps[0] || SAVED_TABLE_SIZE > address_space_allowance(space))
		return;

	int64_t start = ring_mapping_add_private(injection, SAVED_TABLE_SIZE, NULL);

	saved->runtime_address = start < 0 ? 0 : (uint64_t)start;
}

void saved_values_unmap(struct address_space *space, struct injection *injection)
{
	if (space->saved.runtime_address)
		INJECT(injection, NULL, munmap, space->saved.runtime_address, SAVED_TABLE_SIZE);
	space->saved.runtime_address = 0;
	space->saved.is_tried = false;
}

/* A copy of the slots that a key may lie in. */
struct window {
	struct address_space *space;
	uint64_t offset; /* in the table */
	struct saved_slot slots[SAVED_WINDOW];
};

static bool window_read(struct window *window, const struct thread *thread, uint64_t key)
{
	struct saved_values *saved = &thread->space->saved;

	window->space = thread->space;
	window->offset = saved_window_offset(key);
	if (saved->runtime_address)
		return address_space_read(thread->space, saved->runtime_address + window->offset,
					  window->slots, sizeof(window->slots));
	if (!saved->own)
		saved->own = calloc(1, SAVED_TABLE_SIZE);
	if (saved->own)
		memcpy(window->slots, (uint8_t *)saved->own + window->offset,
		       sizeof(window->slots));
	return saved->own;
}

/*
 * A trampoline may take the same slot meanwhile. The host then finds that one value is not its own.
 */
static void window_write(const struct window *window, const struct saved_slot *slot)
{
	const struct saved_values *saved = &window->space->saved;
	uint64_t offset = window->offset + (size_t)(slot - window->slots) * sizeof(*slot);

	if (saved->runtime_address)
		address_space_write(window->space, saved->runtime_address + offset, slot,
				    sizeof(*slot));
	else
		memcpy((uint8_t *)saved->own + offset, slot, sizeof(*slot));
}

void saved_values_save(void *context, uint64_t key, uint64_t value, bool keeps_first)
{
	struct window window;
	uint64_t old;

	if (!window_read(&window, context, key))
		return;

	struct saved_slot *slot = saved_choose(window.slots, saved_tag(key), &old);

	if (keeps_first && old == saved_tag(key))
		return;
	*slot = (struct saved_slot){saved_tag(key), value};
	window_write(&window, slot);
}

bool saved_values_find(void *context, uint64_t key, uint64_t *out)
{
	struct window window;
	const struct saved_slot *slot = window_read(&window, context, key)
						? saved_find(window.slots, saved_tag(key))
						: NULL;

	if (slot)
		*out = slot->value;
	return slot;
}

void saved_values_release(const struct site_program *program, const struct capture_source *source)
{
	AUTO_EVALUATION struct evaluation evaluation = {program, .hit = source};

	for (size_t i = 0; i < program->counts.captures; i++) {
		const struct ir_node *node = &program->code.nodes[program->captures[i]];

		if (node->op != IR_ENTRY || !node->operands[1])
			continue;

		struct ir_value key = evaluate(&evaluation, node->operands[1]);
		struct window window;
		struct saved_slot *slot =
			!key.fault && window_read(&window, source->context, key.word)
				? saved_find(window.slots, saved_tag(key.word))
				: NULL;

		if (slot) {
			slot->tag &= ~SAVED_IN_USE;
			window_write(&window, slot);
		}
	}
}
