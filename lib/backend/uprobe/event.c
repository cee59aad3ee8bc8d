#include "backend/uprobe/event.h"

#include "arch/uprobe.h"
#include "base/text.h"
#include "ipc/stack_plan.h"

/* A sample takes this much of the ring however shallow the stack is. */
#define USUAL_STACK ((size_t)16 << 10)

/* A record's size has 16 bits. */
#define LARGEST_STACK ((uint64_t)63 << 10)

bool sample_give_up_field(struct plan *plan, size_t index, const char *reason)
{
	return plan_unshare(plan) &&
	       (plan->fields[index].unavailable = format_new("%s; use the jump backend", reason));
}

const char *sample_cannot_start(const struct fetch *fetch)
{
	if (fetch->add_thread_pointer)
		return "the kernel does not report the thread pointer";
	if ((fetch->base != FETCH_NO_REGISTER && !uprobe_register(fetch->base)) ||
	    (fetch->index != FETCH_NO_REGISTER && !uprobe_register(fetch->index)))
		return "the kernel does not report vector registers";
	return NULL;
}

void sample_plan_stack(const struct settings *settings, struct site_spec *spec)
{
	uint64_t most = MIN(LARGEST_STACK, settings->ring_size / 2);

	stack_plan_add(settings, USUAL_STACK, spec);
	spec->plan.stack.size = (uint32_t)MIN(spec->plan.stack.size, most);
}

void sample_register(struct perf_event_attr *attributes, uint16_t dwarf_number)
{
	if (dwarf_number != FETCH_NO_REGISTER)
		attributes->sample_regs_user |= UINT64_C(1)
						<< uprobe_register(dwarf_number)->sample_bit;
}

void sample_stack(struct perf_event_attr *attributes, const struct stack_plan *plan)
{
	if (!plan->size)
		return;
	for (uint16_t number = 0; number < plan->register_count; number++)
		sample_register(attributes, number);
	attributes->sample_stack_user = MAX(attributes->sample_stack_user, plan->size);
	attributes->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
}

bool sample_read(const struct event *event, struct cursor *cursor, struct snapshot *out)
{
	if (!event->attributes.sample_regs_user)
		return true;
	if (cursor_unsigned(cursor, 8) == PERF_SAMPLE_REGS_ABI_NONE)
		return false;
	for (uint64_t mask = event->attributes.sample_regs_user; mask; mask &= mask - 1)
		out->registers[__builtin_ctzll(mask)] = cursor_unsigned(cursor, 8);

	size_t room = event->attributes.sample_stack_user ? cursor_unsigned(cursor, 8) : 0;

	if (room) {
		const uint8_t *bytes = cursor_take(cursor, room);
		size_t copied = cursor_unsigned(cursor, 8);

		out->pieces[out->piece_count++] = (struct piece){
			out->registers[uprobe_sp()->sample_bit], bytes, MIN(copied, room)};
	}
	return !cursor->failed;
}
