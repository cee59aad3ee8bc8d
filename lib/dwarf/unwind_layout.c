#include "dwarf/unwind_layout.h"

#include "arch/unwind.h"

bool layout_follows(unsigned int number)
{
	return number < LAYOUT_REGISTERS &&
	       (unwind_machine.preserved >> number & 1 || number == unwind_machine.return_register);
}

struct frame_layout layout_at_entry(void)
{
	const struct unwind_machine *m = &unwind_machine;
	struct frame_layout layout = {.frame_pointer = LAYOUT_UNKNOWN};

	for (size_t i = 0; i < LAYOUT_REGISTERS; i++)
		layout.saved[i] = LAYOUT_IN_REGISTER;
	if (m->return_register == m->pc)
		layout.stack_pointer = layout.saved[m->pc] = -(int32_t)sizeof(uint64_t);
	return layout;
}

static int32_t address_of(const struct frame_layout *layout, const struct frame_op *op)
{
	int32_t base = op->base == unwind_machine.stack_pointer	  ? layout->stack_pointer
		       : op->base == unwind_machine.frame_pointer ? layout->frame_pointer
								  : LAYOUT_UNKNOWN;
	int64_t sum = (int64_t)base + op->offset;

	return base == LAYOUT_UNKNOWN || sum <= LAYOUT_UNKNOWN || sum >= LAYOUT_IN_REGISTER
		       ? LAYOUT_UNKNOWN
		       : (int32_t)sum;
}

/* What the stack pointer rises above is free to be overwritten. */
static void move_stack_pointer(struct frame_layout *layout, int32_t to)
{
	for (size_t i = 0; to > layout->stack_pointer && i < LAYOUT_REGISTERS; i++)
		if (layout->saved[i] < to)
			layout->saved[i] = LAYOUT_UNKNOWN;
	layout->stack_pointer = to;
}

static void apply(struct frame_layout *layout, const struct frame_op *op)
{
	const struct unwind_machine *m = &unwind_machine;
	int32_t address = op->kind == FRAME_WRITE ? LAYOUT_UNKNOWN : address_of(layout, op);
	int32_t value = op->kind == FRAME_SET ? address : LAYOUT_UNKNOWN;

	if (op->reg == m->stack_pointer && op->kind != FRAME_STORE)
		move_stack_pointer(layout, value);
	if (!layout_follows(op->reg))
		return;

	int32_t *saved = &layout->saved[op->reg];

	if (op->kind == FRAME_STORE) {
		if (*saved == LAYOUT_IN_REGISTER &&
		    (address != LAYOUT_UNKNOWN || op->base == m->stack_pointer))
			*saved = address;
		return;
	}
	if (op->kind == FRAME_LOAD && address != LAYOUT_UNKNOWN && address == *saved)
		*saved = LAYOUT_IN_REGISTER;
	else if (*saved == LAYOUT_IN_REGISTER)
		*saved = LAYOUT_UNKNOWN;
	if (op->reg == m->frame_pointer) {
		layout->frame_pointer = value;
		layout->may_keep_frame_pointer =
			op->kind == FRAME_SET && op->base == m->stack_pointer &&
			(value == LAYOUT_UNKNOWN || value + m->saved_frame_pointer == *saved);
	}
}

void layout_apply(struct frame_layout *layout, const struct frame_effect *effect)
{
	for (size_t i = 0; i < effect->count; i++)
		apply(layout, &effect->ops[i]);
}

static bool merge(int32_t *value, int32_t other)
{
	if (*value == other || *value == LAYOUT_UNKNOWN)
		return false;
	*value = LAYOUT_UNKNOWN;
	return true;
}

bool layout_merge(struct frame_layout *layout, const struct frame_layout *other)
{
	bool changed = other->may_keep_frame_pointer && !layout->may_keep_frame_pointer;

	layout->may_keep_frame_pointer |= other->may_keep_frame_pointer;
	changed |= merge(&layout->stack_pointer, other->stack_pointer);
	changed |= merge(&layout->frame_pointer, other->frame_pointer);
	for (size_t i = 0; i < LAYOUT_REGISTERS; i++)
		changed |= merge(&layout->saved[i], other->saved[i]);
	return changed;
}
