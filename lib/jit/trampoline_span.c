#include "jit/trampoline_span.h"

#include "runtime/saved_table.h"

static bool is_start(const struct trampoline_probe *probe)
{
	return probe->span_rule && probe->span_rule->step == SPAN_START;
}

static size_t starts_from(const struct trampoline_request *request, size_t first)
{
	size_t count = 0;

	for (size_t i = first; i < request->probe_count; i++)
		count += is_start(&request->probes[i]);
	return count;
}

size_t spans_slots(const struct trampoline_request *request)
{
	return starts_from(request, 0);
}

/* These slots come after those of the values. */
static size_t slot_of(const struct builder *b, unsigned int number)
{
	return b->slot_count - starts_from(b->request, number);
}

/* The bytes lie in the code, which jumps over them. Returns their address. */
static uint64_t emit_rule(struct builder *b, const struct span_rule *rule, size_t size)
{
	static const uint8_t padding[sizeof(uint64_t)];
	size_t past = emit_jump_ahead(&b->e);

	emit_bytes(&b->e, padding, -emit_here(&b->e) % sizeof(padding));

	uint64_t address = emit_here(&b->e);

	emit_bytes(&b->e, rule, size);
	emit_land(&b->e, past);
	return address;
}

/* The key is the last value. */
static void emit_step(struct builder *b, uint64_t rule)
{
	emit_hold_constant(b, b->request->saved_table + SAVED_SPANS_OFFSET);
	emit_argument(b, rule);
	emit_routine(b, runtime_at_step_span);
}

size_t emit_span_step(struct builder *b, unsigned int number)
{
	const struct trampoline_probe *probe = &b->request->probes[number];
	uint64_t rule = emit_rule(b, probe->span_rule, span_rule_size(probe->span_rule));

	emit_argument(b, rule);
	emit_routine(b, runtime_at_find_span_key);
	if (is_start(probe)) {
		emit_put_in_slot(b, slot_of(b, number), false);
		return 0;
	}
	emit_step(b, rule);
	return probe->plan->stack.size ? emit_skip_if_routine(b, true) : 0;
}

void emit_span_starts(struct builder *b)
{
	for (unsigned int i = 0; i < b->request->probe_count; i++) {
		const struct trampoline_probe *probe = &b->request->probes[i];

		if (!is_start(probe))
			continue;

		size_t dropped = probe_is_filtered(b->request, i) ? emit_skip_if_marked(b, i) : 0;
		uint64_t rule = emit_rule(b, probe->span_rule, sizeof(*probe->span_rule));

		emit_hold_from_slot(b, slot_of(b, i));
		emit_number(b, 0);
		emit_operator(b, IR_ADD, false);
		emit_step(b, rule);
		if (dropped)
			emit_land(&b->e, dropped);
	}
}
