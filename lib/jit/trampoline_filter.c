#include "jit/trampoline_filter.h"

#define ALL_ORDERS (ORDER_LESS | ORDER_EQUAL | ORDER_GREATER)

struct jump {
	size_t forward;
	uint8_t target; /* a test, FILTER_ACCEPT or FILTER_REJECT */
};

struct jumps {
	VEC(struct jump) open;
};

static void note_jump(struct builder *b, struct jumps *jumps, size_t forward, uint8_t target)
{
	b->e.failed |= !vec_push(&jumps->open, (struct jump){forward, target});
}

static void land_jumps(struct builder *b, const struct jumps *jumps, size_t target)
{
	vec_each(jump, &jumps->open)
		if (jump->target == target)
			emit_land(&b->e, jump->forward);
}

/* A hit with a bad address is recorded, so that the reader counts it. */
static void emit_operand(struct builder *b, struct jumps *jumps, const struct fetch *fetch)
{
	emit_fetch(b, fetch);
	while (b->fault_count)
		note_jump(b, jumps, b->faults[--b->fault_count], FILTER_ACCEPT);
}

static void emit_test(struct builder *b, struct jumps *jumps, const struct plan *plan,
		      const struct filter_test *test)
{
	struct emitter *e = &b->e;
	struct fetch left, right;
	bool left_signed, right_signed;

	if (!filter_integer(&test->left, plan, &left, &left_signed) ||
	    !filter_integer(&test->right, plan, &right, &right_signed)) {
		note_jump(b, jumps, emit_jump_ahead(e), FILTER_ACCEPT);
		return;
	}
	emit_operand(b, jumps, &left);
	emit_hold(b);
	emit_operand(b, jumps, &right);
	/* A negative number is less than any unsigned one; otherwise both compare as unsigned. */
	if (left_signed != right_signed) {
		bool holds = test->holds_for & (left_signed ? ORDER_LESS : ORDER_GREATER);

		note_jump(b, jumps, emit_skip_if_negative(b, left_signed),
			  holds ? test->if_true : test->if_false);
	}
	note_jump(b, jumps,
		  emit_skip_if_order(b, test->holds_for & ALL_ORDERS, left_signed && right_signed),
		  test->if_true);
	note_jump(b, jumps, emit_jump_ahead(e), test->if_false);
}

void emit_filter(struct builder *b, const struct trampoline_probe *probe, unsigned int number)
{
	struct jumps jumps = {0};

	for (size_t i = 0; i < probe->filter->test_count; i++) {
		land_jumps(b, &jumps, i);
		emit_test(b, &jumps, probe->plan, &probe->filter->tests[i]);
	}
	land_jumps(b, &jumps, FILTER_REJECT);
	emit_drop(b, number);
	land_jumps(b, &jumps, FILTER_ACCEPT);
	vec_free(&jumps.open);
}
