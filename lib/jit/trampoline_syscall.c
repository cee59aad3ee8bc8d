#include "jit/trampoline_syscall.h"

/* Returns the skip that is taken if the test fails. */
static size_t emit_test(struct builder *b, const struct register_test *test)
{
	emit_site_register(b, test->number);
	if (test->shift) {
		emit_hold(b);
		emit_number(b, test->shift);
		emit_operator(b, IR_SHIFT_RIGHT, false);
	}
	emit_extend(b, test->size, false);
	emit_add(b, -(uint64_t)test->low);
	emit_hold_constant(b, test->high - test->low);
	return emit_skip_if_order(b, ORDER_LESS, false);
}

/* Goes on if any case holds. Returns the skip that is taken if none does. */
static size_t emit_cases(struct builder *b, const struct call_cases *cases)
{
	size_t holds[CALL_HOOK_CASES];

	for (size_t i = 0; i < cases->count; i++) {
		const struct call_case *one = &cases->items[i];
		size_t fails[CALL_CASE_TESTS];

		for (size_t j = 0; j < one->count; j++)
			fails[j] = emit_test(b, &one->tests[j]);
		holds[i] = emit_jump_ahead(&b->e);
		for (size_t j = 0; j < one->count; j++)
			emit_land(&b->e, fails[j]);
	}

	size_t none = emit_jump_ahead(&b->e);

	for (size_t i = 0; i < cases->count; i++)
		emit_land(&b->e, holds[i]);
	return none;
}

void emit_call_stops(struct builder *b)
{
	const struct syscall_hook *hook = b->request->syscall_hook;

	if (!hook || !hook->stops.count)
		return;

	size_t muted = hook->mute ? emit_skip_if_muted(b, hook->mute) : 0;
	size_t none = emit_cases(b, &hook->stops);

	/* The doorbell only comes back if the monitor has gone, and then nobody wants records. */
	emit_doorbell(b);
	b->inert[b->inert_count++] = emit_jump_ahead(&b->e);
	emit_land(&b->e, none);
	if (muted)
		emit_land(&b->e, muted);
}

static void emit_call_argument(struct builder *b, size_t index)
{
	emit_site_register(b, call_argument_register(index));
}

static void emit_doorbell_if_routine(struct builder *b, uint32_t routine)
{
	emit_routine(b, routine);

	size_t failed = emit_skip_if_routine(b, false);

	emit_doorbell(b);
	b->inert[b->inert_count++] = emit_jump_ahead(&b->e);
	emit_land(&b->e, failed);
}

void emit_signal_call_stops(struct builder *b)
{
	const struct syscall_hook *hook = b->request->syscall_hook;

	if (hook && hook->actions.count) {
		size_t none = emit_cases(b, &hook->actions);

		emit_call_argument(b, 0);
		emit_hold(b);
		emit_call_argument(b, 1);
		emit_argument(b, !hook->is_which_settled || !hook->is_set_settled);
		emit_doorbell_if_routine(b, runtime_at_action_matters);
		emit_land(&b->e, none);
	}
	if (hook && hook->masks.count) {
		size_t none = emit_cases(b, &hook->masks);

		emit_call_argument(b, 1);
		emit_argument(b, !hook->is_set_settled);
		emit_doorbell_if_routine(b, runtime_at_mask_matters);
		emit_land(&b->e, none);
	}
}

static void emit_routine_in(struct builder *b, const struct call_cases *cases, uint32_t routine)
{
	if (!cases->count)
		return;

	size_t none = emit_cases(b, cases);

	emit_call_argument(b, 0);
	emit_argument(b, !b->request->syscall_hook->is_which_settled);
	emit_routine(b, routine);
	emit_land(&b->e, none);
}

void emit_withdrawal(struct builder *b)
{
	const struct syscall_hook *hook = b->request->syscall_hook;

	emit_routine(b, runtime_at_withdraw_breakpoints);
	if (!b->request->doorbell && !hook->actions.count && !hook->masks.count)
		return;

	size_t kept = emit_skip_if_routine(b, false);

	/* The files that the loader maps from now on have no hooks. libc may be among them. */
	if (b->request->doorbell) {
		emit_argument(b, true);
		emit_routine(b, runtime_at_withdraw_actions);
		emit_routine(b, runtime_at_withdraw_stand_in);
	} else {
		emit_routine_in(b, &hook->actions, runtime_at_withdraw_actions);
		emit_routine_in(b, &hook->masks, runtime_at_withdraw_stand_in);
	}
	emit_land(&b->e, kept);
}

void emit_call_note(struct builder *b)
{
	const struct syscall_hook *hook = b->request->syscall_hook;

	if (!hook || !hook->waits.count)
		return;

	size_t none = emit_cases(b, &hook->waits), dead[SKIPS_IF_DEAD];

	/* Since the monitor's death, seccomp's strict mode may have taken the counter away. */
	emit_skips_if_dead(b, dead);
	emit_time(b);
	emit_seal_time(b, hook->seal);
	for (size_t i = 0; i < SKIPS_IF_DEAD; i++)
		emit_land(&b->e, dead[i]);
	emit_land(&b->e, none);
}
