/*
 * libdw interprets the unwind tables, once for each instruction, and its answer is kept as a rule.
 * Applying a rule takes a few loads, where libdwfl's unwinder would interpret the tables again at
 * each hit.
 */
#include "dwarf/unwind.h"

#include <dwarf.h>

#include "arch/unwind.h"
#include "dwarf/cfi.h"
#include "dwarf/frame_address.h"
#include "dwarf/internal.h"
#include "dwarf/unwind_code.h"
#include "elf/go_table.h"

#define EXPRESSION_DEPTH 16
#define ENTRY_CODE_SIZE 128

/* A value: a register or the frame address plus an offset, or else an expression. */
struct recipe {
	uint8_t target;
	uint8_t base;
	bool is_address; /* it gives the address of the value */
	int64_t offset;
	const Dwarf_Op *ops; /* libdw's */
	size_t op_count;
};

#define BASE_FRAME_ADDRESS UINT8_MAX
#define BASE_UNKNOWN UNWIND_MAX_REGISTERS

struct unwind_rule {
	bool is_signal;
	bool is_outermost;
	bool is_guess;	   /* by the frame pointer, which may be invalid; recovers little else */
	bool is_entry;	   /* a guess at the entry point, whose code clears the frame pointer */
	bool has_no_table; /* it is a guess, or was worked out from the code */
	bool loses_stack_pointer; /* a guess whose frame may reach further than it says */
	uint8_t return_register;
	struct recipe frame_address;
	size_t count;
	struct recipe saved[UNWIND_MAX_REGISTERS]; /* allocated only as far as `count` */
};

/* ---- Making rules ---- */

static struct recipe saved_at(uint8_t target, uint8_t base, int64_t offset)
{
	return (struct recipe){target, base, true, offset, NULL, 0};
}

/* Simple expressions are copied into the recipe, since libdw only lends their operations. */
static struct recipe recipe_of(uint8_t target, const Dwarf_Op *ops, size_t count)
{
	bool is_address = ops[count - 1].atom != DW_OP_stack_value;

	count -= !is_address;
	if (count == 1 && (ops->atom == DW_OP_regx || ops->atom == DW_OP_bregx))
		return (struct recipe){
			.target = target,
			.base = (uint8_t)MIN(ops->number, UNWIND_MAX_REGISTERS),
			.is_address = is_address && ops->atom == DW_OP_bregx,
			.offset = ops->atom == DW_OP_bregx ? (int64_t)ops->number2 : 0,
		};
	if (ops->atom == DW_OP_call_frame_cfa &&
	    (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)))
		return (struct recipe){.target = target,
				       .base = BASE_FRAME_ADDRESS,
				       .is_address = is_address,
				       .offset = count == 2 ? (int64_t)ops[1].number : 0};
	return (struct recipe){target, 0, is_address, 0, ops, count};
}

/* A register without a rule keeps its value: libdw's defaults miss some that calls preserve. */
static bool read_table(Dwarf_Frame *frame, struct unwind_rule *rule)
{
	int return_register = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal);
	Dwarf_Op lent[3], *ops;
	size_t count;

	if (return_register < 0 || return_register >= unwind_machine.register_count ||
	    dwarf_frame_cfa(frame, &ops, &count) < 0 || count == 0)
		return false;
	rule->return_register = (uint8_t)return_register;
	rule->frame_address = recipe_of(0, ops, count);
	rule->frame_address.is_address = false;
	for (uint8_t number = 0; number < unwind_machine.register_count; number++) {
		if (dwarf_frame_register(frame, number, lent, &ops, &count) < 0)
			return false;
		if (count == 0) {
			rule->is_outermost |= ops && number == return_register;
			continue;
		}
		rule->saved[rule->count] = recipe_of(number, ops, count);
		if (rule->saved[rule->count++].ops == lent)
			return false;
	}
	return true;
}

static void follow_frame_pointer(struct unwind_rule *rule)
{
	const struct unwind_machine *m = &unwind_machine;

	*rule = (struct unwind_rule){
		.is_guess = true,
		.loses_stack_pointer = m->frame_address_is_least,
		.return_register = m->pc,
		.frame_address = {.base = m->frame_pointer, .offset = m->frame_address},
		.count = 2,
		.saved = {saved_at(m->frame_pointer, m->frame_pointer, m->saved_frame_pointer),
			  saved_at(m->pc, m->frame_pointer, m->return_address)},
	};
}

static bool follow_signal_frame(struct object *object, uint64_t link_address,
				struct unwind_rule *rule)
{
	const struct unwind_machine *m = &unwind_machine;
	size_t size = 0;
	const uint8_t *code = object_bytes(object, link_address, &size);
	const uint16_t *places = code ? unwind_signal_return(code, size) : NULL;

	if (!places)
		return false;
	*rule = (struct unwind_rule){.is_signal = true,
				     .return_register = m->pc,
				     .frame_address.base = m->stack_pointer};
	for (uint8_t number = 0; number < m->register_count; number++)
		rule->saved[rule->count++] = saved_at(number, m->stack_pointer, places[number]);
	return true;
}

/*
 * Go saves the link register at the bottom of any frame, and preserves no other register across
 * calls.
 */
static bool follow_go_frame(struct object *object, uint64_t link_address, struct unwind_rule *rule)
{
	const struct unwind_machine *m = &unwind_machine;
	struct go_function function;
	uint16_t base;
	int64_t size;

	if (!go_function_at(object, link_address, &function) ||
	    !object_frame_address(object, link_address, &base, &size))
		return false;
	*rule = (struct unwind_rule){
		.is_outermost = function.is_outermost,
		.return_register = m->return_register,
		.frame_address = {.base = m->stack_pointer, .offset = size},
		.count = size > 0,
		.saved = {saved_at(m->return_register, BASE_FRAME_ADDRESS,
				   m->return_register == m->pc ? -(int64_t)sizeof(uint64_t)
							       : -size)},
	};
	return true;
}

static bool follow_layout(const struct frame_layout *layout, struct unwind_rule *rule)
{
	const struct unwind_machine *m = &unwind_machine;
	/* A guess about a callee may lose the stack pointer, but gives the frame pointer. */
	bool by_frame_pointer =
		layout->frame_pointer != LAYOUT_UNKNOWN &&
		(layout->may_keep_frame_pointer || layout->stack_pointer == LAYOUT_UNKNOWN);
	int32_t distance = by_frame_pointer ? layout->frame_pointer : layout->stack_pointer;

	if (distance == LAYOUT_UNKNOWN || layout->saved[m->return_register] == LAYOUT_UNKNOWN)
		return false;
	*rule = (struct unwind_rule){
		.return_register = m->return_register,
		.frame_address = {.base = by_frame_pointer ? m->frame_pointer : m->stack_pointer,
				  .offset = -distance},
	};
	for (uint8_t number = 0; number < LAYOUT_REGISTERS; number++) {
		int32_t slot = layout->saved[number];

		if (layout_follows(number) && slot != LAYOUT_IN_REGISTER)
			rule->saved[rule->count++] = saved_at(
				number, slot == LAYOUT_UNKNOWN ? BASE_UNKNOWN : BASE_FRAME_ADDRESS,
				slot);
	}
	return true;
}

static void do_without_table(struct object *object, uint64_t link_address, bool is_return,
			     struct unwind_rule *rule)
{
	struct frame_layout layout;
	bool has_layout = object && code_frame_at(object, link_address, is_return, &layout);

	if (!has_layout || !follow_layout(&layout, rule)) {
		follow_frame_pointer(rule);
		rule->is_entry = object && object->header.e_entry &&
				 link_address - object->header.e_entry < ENTRY_CODE_SIZE;
		/* gcc may realign the stack first, and keep a copy of the return address there. */
		rule->loses_stack_pointer |= has_layout;
		/* The register then holds some caller's frame, or anything at all. */
		if (has_layout && !layout.may_keep_frame_pointer) {
			rule->frame_address.base = BASE_UNKNOWN;
			rule->count = 0;
		}
	}
	rule->has_no_table = true;
}

static bool find_rule(struct object *object, uint64_t link_address, bool is_return,
		      struct unwind_rule *rule)
{
	if (is_return && follow_signal_frame(object, link_address, rule))
		return true;

	AUTO_FREE Dwarf_Frame *frame = cfi_frame_at(object, link_address - is_return);

	return frame ? read_table(frame, rule)
		     : follow_go_frame(object, link_address - is_return, rule);
}

struct unwind_rule *unwind_rule_new(struct object *object, uint64_t link_address, bool is_return)
{
	struct unwind_rule rule = {0};

	if (!object || !find_rule(object, link_address, is_return, &rule))
		do_without_table(object, link_address, is_return, &rule);

	size_t size = offsetof(struct unwind_rule, saved) + rule.count * sizeof(struct recipe);
	void *copy = malloc(size);

	return copy ? memcpy(copy, &rule, size) : NULL;
}

bool unwind_rule_is_signal(const struct unwind_rule *rule)
{
	return rule->is_signal;
}

/* ---- Applying rules ---- */

struct step {
	const struct unwind_state *state;
	uint64_t frame_address;
};

static bool load(const struct unwind_state *state, uint64_t runtime_address, uint64_t *out)
{
	uint64_t offset = runtime_address - state->stack_start;

	if (offset >= state->stack_size || state->stack_size - offset < sizeof(*out))
		return false;
	memcpy(out, state->stack + offset, sizeof(*out));
	return true;
}

static bool register_plus(const struct unwind_state *state, uint64_t number, uint64_t offset,
			  uint64_t *out)
{
	if (number >= unwind_machine.register_count || state->unknown >> number & 1)
		return false;
	*out = state->registers[number] + offset;
	return true;
}

/* Runs an operation that only pushes a value. False for any other. */
static bool operand(const struct step *step, const Dwarf_Op *op, uint64_t *out)
{
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return register_plus(step->state, op->atom - DW_OP_breg0, op->number, out);
	if (op->atom == DW_OP_bregx)
		return register_plus(step->state, op->number, op->number2, out);
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		*out = op->atom - DW_OP_lit0;
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		*out = op->number;
	else if (op->atom == DW_OP_call_frame_cfa)
		*out = step->frame_address;
	else
		return false;
	return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	case DW_OP_drop:
		return true;
	default:
		return false;
	}
}

/*
 * Evaluates the subset of DWARF expressions that linkers' stubs, realigned stacks and hand-written
 * code use.
 */
static bool evaluate(const struct step *step, const struct recipe *recipe, uint64_t *out)
{
	uint64_t values[EXPRESSION_DEPTH + 1] = {0};
	size_t top = 0;

	for (const Dwarf_Op *op = recipe->ops; op < recipe->ops + recipe->op_count; op++) {
		if (top < EXPRESSION_DEPTH && operand(step, op, &values[top + 1]))
			top++;
		else if (top >= 1 && op->atom == DW_OP_plus_uconst)
			values[top] += op->number;
		else if (top >= 1 && combine(op->atom, &values[top - 1], values[top]))
			top--;
		else if (top == 0 || op->atom != DW_OP_deref ||
			 !load(step->state, values[top], &values[top]))
			return false;
	}
	*out = values[top];
	return top > 0;
}

static bool compute(const struct step *step, const struct recipe *recipe, uint64_t *out)
{
	if (unlikely(recipe->ops))
		return evaluate(step, recipe, out);
	if (recipe->base != BASE_FRAME_ADDRESS)
		return register_plus(step->state, recipe->base, (uint64_t)recipe->offset, out);
	*out = step->frame_address + (uint64_t)recipe->offset;
	return true;
}

static bool recover(const struct step *step, const struct recipe *recipe, uint64_t *out)
{
	const struct unwind_state *state = step->state;

	if (!compute(step, recipe, out))
		return false;
	if (!recipe->is_address || load(state, *out, out))
		return true;
	/*
	 * Unwind tables still name a register's slot after an epilogue has popped it. The value is
	 * then back in the register.
	 */
	return recipe->target != unwind_machine.pc &&
	       state->registers[unwind_machine.stack_pointer] == state->stack_start &&
	       state->stack_start - *out <= UNWIND_MAX_REGISTERS * sizeof(*out) &&
	       register_plus(state, recipe->target, 0, out);
}

/* Without a stack pointer, a frame is still found by where it keeps its caller's frame pointer. */
static bool find_frame(const struct unwind_rule *rule, struct step *step)
{
	const struct unwind_machine *m = &unwind_machine;

	if (compute(step, &rule->frame_address, &step->frame_address))
		return true;
	if (rule->has_no_table)
		return false;
	for (size_t i = 0; step->state->unknown >> m->stack_pointer & 1 && i < rule->count; i++) {
		const struct recipe *saved = &rule->saved[i];

		if (saved->target == m->frame_pointer && saved->base == BASE_FRAME_ADDRESS &&
		    saved->is_address && !saved->ops)
			return register_plus(step->state, m->frame_pointer,
					     -(uint64_t)saved->offset - m->saved_frame_pointer,
					     &step->frame_address);
	}
	return false;
}

enum unwind_result unwind_step(const struct unwind_rule *rule, struct unwind_state *state)
{
	const struct unwind_machine *m = &unwind_machine;
	uint64_t values[UNWIND_MAX_REGISTERS], sp = state->registers[m->stack_pointer];
	uint64_t unknown = rule->is_guess ? UINT64_MAX : state->unknown;
	uint64_t pc = state->registers[rule->return_register];
	struct step step = {state, 0};

	if (rule->is_outermost || (rule->is_entry && !(state->unknown >> m->frame_pointer & 1) &&
				   state->registers[m->frame_pointer] == 0))
		return UNWIND_OUTERMOST;
	if (!find_frame(rule, &step))
		return UNWIND_STUCK;
	/* A caller's frame lies higher on the stack, unless a signal has switched stacks. */
	if (!rule->is_signal && step.frame_address < sp + (rule->is_guess ? m->frame_address : 0U))
		return UNWIND_STUCK;
	if (!rule->loses_stack_pointer)
		/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it is < 64. */
		unknown &= ~(UINT64_C(1) << m->stack_pointer);
	for (size_t i = 0; i < rule->count; i++) {
		const struct recipe *recipe = &rule->saved[i];
		uint64_t bit = UINT64_C(1) << recipe->target;

		values[i] = 0;
		unknown = recover(&step, recipe, &values[i]) ? unknown & ~bit : unknown | bit;
		if (recipe->target == rule->return_register)
			pc = values[i];
	}
	pc = unwind_unsigned(pc);
	if (unknown >> rule->return_register & 1 ||
	    (pc == state->registers[m->pc] && step.frame_address == sp))
		return UNWIND_STUCK;
	/*
	 * A pc of 0 marks the outermost frame of some threads. Under a signal's frame it comes from
	 * a call of NULL instead.
	 */
	if (pc == 0)
		return rule->is_guess || rule->is_signal ? UNWIND_STUCK : UNWIND_OUTERMOST;

	state->registers[m->stack_pointer] = step.frame_address;
	for (size_t i = 0; i < rule->count; i++)
		state->registers[rule->saved[i].target] = values[i];
	state->registers[m->pc] = pc;
	/* Where there is a link register, the call has overwritten the caller's value of it. */
	state->unknown = (unknown | UINT64_C(1) << rule->return_register) & ~(UINT64_C(1) << m->pc);
	return UNWIND_STEPPED;
}

enum unwind_result unwind_step_frameless(const struct unwind_rule *rule, struct unwind_state *state)
{
	const struct unwind_machine *m = &unwind_machine;
	bool is_pushed = m->return_register == m->pc;

	if (!rule->is_guess || rule->is_entry)
		return unwind_step(rule, state);

	const struct unwind_rule known = {
		.return_register = m->return_register,
		.frame_address = {.base = m->stack_pointer,
				  .offset = is_pushed ? sizeof(uint64_t) : 0},
		.count = is_pushed,
		.saved = {saved_at(m->pc, m->stack_pointer, 0)},
	};

	return unwind_step(&known, state);
}
