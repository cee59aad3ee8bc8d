/*
 * DWARF's stack machine is run on values of the site's program in place of numbers. A branch runs
 * both ways, and gives a choice between the two results.
 *
 * An entry value is what a register held when the function was called. The register has been reused
 * since, but the caller's DWARF may tell how to compute the argument again from the caller's frame.
 * Which caller that is, only the hit knows, so the value is a choice by the return address.
 */
#include "dwarf/expression.h"

#include "arch/register_names.h"
#include "base/cursor.h"
#include "dwarf/call_sites.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/frame_address.h"
#include "dwarf/frame_registers.h"
#include "dwarf/internal.h"
#include "dwarf/prologue.h"
#include "elf/object.h"
#include "elf/sections.h"
#include "elf/tls.h"

#define STACK_MAX 16
#define MAX_STEPS 1024	  /* over all branches and callers */
#define MAX_BRANCHES 16	  /* one inside another */
#define MAX_CALLS 96	  /* that one value may choose from, with the callers' callers */
#define BRANCH_OP_BYTES 3 /* a branch counts from its own end */

#define NOT_TOLD OPTIMISED_OUT ", and its caller does not tell what it passed"

enum number_kind {
	NUMBER_GENERIC, /* a word, whose sign is up to the operation */
	NUMBER_UNSIGNED,
	NUMBER_SIGNED,
	NUMBER_FLOAT, /* it can only be handed on */
};

/* Its value is extended to 64 bits, as its kind says. */
struct item {
	ir_ref value;
	enum number_kind kind;
	uint8_t size;
};

struct stack {
	struct item items[STACK_MAX];
	size_t depth;
};

struct effort {
	size_t steps;
	size_t branches;
	size_t calls;
};

struct machine {
	const struct location_query *query;
	struct expression_ops ops;
	struct ir *ir;
	struct effort *effort;
	struct stack stack;
	uint64_t registers; /* those that it has read */
	bool uses_caller;
	bool used_table;    /* it has read .debug_addr */
	const char *reason; /* why it failed, if there is more to say than usual */
};

static ir_ref run_from(struct machine *machine, size_t first);

/* ---- The stack ---- */

static bool push_item(struct machine *machine, struct item item)
{
	if (machine->stack.depth == STACK_MAX)
		return false;
	item.value = ir_extend(machine->ir, item.value, item.size, item.kind == NUMBER_SIGNED);
	machine->stack.items[machine->stack.depth++] = item;
	return true;
}

static struct item generic(const struct machine *machine, ir_ref value)
{
	return (struct item){value, NUMBER_GENERIC,
			     (uint8_t)object_word_size(machine->query->object)};
}

static bool push(struct machine *machine, ir_ref value)
{
	return push_item(machine, generic(machine, value));
}

static bool push_constant(struct machine *machine, uint64_t number)
{
	return push(machine, ir_constant(machine->ir, number));
}

static bool pop(struct machine *machine, struct item *out)
{
	if (machine->stack.depth == 0)
		return false;
	*out = machine->stack.items[--machine->stack.depth];
	return true;
}

static bool pop_integer(struct machine *machine, struct item *out)
{
	return pop(machine, out) && out->kind != NUMBER_FLOAT;
}

static bool pick(struct machine *machine, uint64_t distance)
{
	const struct stack *stack = &machine->stack;

	return distance < stack->depth &&
	       push_item(machine, stack->items[stack->depth - 1 - distance]);
}

/* Moves the top item under the next `count`. */
static bool sink(struct machine *machine, size_t count)
{
	struct stack *stack = &machine->stack;

	if (stack->depth <= count)
		return false;
	for (size_t at = stack->depth - 1; count-- > 0; at--)
		SWAP(stack->items[at], stack->items[at - 1]);
	return true;
}

/* ---- Registers and addresses ---- */

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	if (!dialect_has_register(machine->query->object->facts.dialect, number))
		return false;
	machine->registers |= register_bit((uint16_t)number);
	return push(machine,
		    ir_offset(machine->ir,
			      frame_register(machine->query, machine->ir, (uint16_t)number),
			      (int64_t)offset));
}

/* What the linker discarded is left at address 0. */
static bool push_address(struct machine *machine, uint64_t link_address)
{
	return link_address && object_segment_at(machine->query->object, link_address) &&
	       push(machine, ir_offset(machine->ir, ir_context(machine->ir, CONTEXT_LOAD_BIAS),
				       (int64_t)link_address));
}

static bool push_indexed(struct machine *machine, const Dwarf_Op *op, bool is_address)
{
	Dwarf_Attribute entry;
	Dwarf_Word value;

	if (dwarf_getlocation_attr(machine->ops.attribute, op, &entry) != 0)
		return false;
	machine->used_table = true;
	if (is_address)
		return dwarf_formaddr(&entry, &value) == 0 && push_address(machine, value);
	return dwarf_formudata(&entry, &value) == 0 && push_constant(machine, value);
}

static bool push_frame_address(struct machine *machine)
{
	const struct location_query *query = machine->query;
	uint16_t number;
	int64_t offset;

	if (object_frame_address(query->object, query->link_address, &number, &offset))
		return push_register(machine, number, (uint64_t)offset);
	machine->reason = "the unwind tables do not say where its frame is here";
	return false;
}

static bool push_frame_base(struct machine *machine)
{
	const struct location_query *query = machine->query;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;
	uint64_t number;

	if (!query->subprogram ||
	    !die_expression(&query->subprogram->die, DW_AT_frame_base, &attribute))
		return false;
	debug_keep_locations(query->object, &attribute);
	if (dwarf_getlocation_addr(&attribute, query->link_address, &ops, &count, 1) != 1 ||
	    count != 1)
		return false;
	if (ops->atom == DW_OP_call_frame_cfa)
		return push_frame_address(machine);
	/*
	 * Before DWARF 3, the frame base was a list of register offsets that tracked the prologue.
	 */
	if (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31)
		return push_register(machine, (uint64_t)ops->atom - DW_OP_breg0, ops->number);
	if (!op_names_register(ops, &number) || !push_register(machine, number, 0))
		return false;
	if (frame_base_holds(query, (uint16_t)number))
		return true;
	machine->reason = "its stack frame is not in place here";
	return false;
}

/*
 * In a split unit's .debug_addr, gcc and GNU ld leave a thread-local variable's address where its
 * offset belongs.
 */
static bool mend_thread_offset(const struct object *object, uint64_t *value)
{
	const GElf_Phdr *block = object_program_header(object, PT_TLS);

	if (!block || *value - block->p_vaddr >= block->p_memsz)
		return true;
	/* A value that would be valid both as an address and as an offset is refused. */
	if (*value < block->p_memsz)
		return false;
	*value -= block->p_vaddr;
	return true;
}

static bool make_thread_local(struct machine *machine)
{
	struct object *object = machine->query->object;
	struct ir *ir = machine->ir;
	uint64_t value, offset;
	struct item item;

	if (!pop(machine, &item) || !ir_is_constant(ir, item.value, &value) ||
	    (machine->used_table && !mend_thread_offset(object, &value)))
		return false;
	if (object_thread_offset(object, value, &offset)) {
		machine->reason = "it is thread-local, and only the loader knows where it is";
		return false;
	}
	return push(machine,
		    ir_offset(ir, ir_context(ir, CONTEXT_THREAD_POINTER), (int64_t)offset));
}

/* ---- Types ---- */

static bool is_word_or_less(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* Gives an item the type that the operation names. */
static bool take_type(const struct machine *machine, const Dwarf_Op *op, struct item *item)
{
	Dwarf_Die type;

	if (dwarf_getlocation_die(machine->ops.attribute, op, &type) != 0)
		return false;

	uint64_t size = die_number(&type, DW_AT_byte_size, 0);

	switch (die_number(&type, DW_AT_encoding, 0)) {
	case DW_ATE_signed:
	case DW_ATE_signed_char:
		item->kind = NUMBER_SIGNED;
		break;
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
	case DW_ATE_boolean:
		item->kind = NUMBER_UNSIGNED;
		break;
	case DW_ATE_float:
		item->kind = NUMBER_FLOAT;
		break;
	default:
		return false;
	}
	item->size = (uint8_t)size;
	return is_word_or_less(size);
}

/* Either keeps the bits, so a conversion is only possible between integers. */
static bool retype(struct machine *machine, const Dwarf_Op *op, bool keeps_number)
{
	struct item from;

	if (!pop(machine, &from))
		return false;

	struct item to = generic(machine, from.value);

	return (op->number == 0 || take_type(machine, op, &to)) &&
	       (!keeps_number || (from.kind != NUMBER_FLOAT && to.kind != NUMBER_FLOAT)) &&
	       push_item(machine, to);
}

static bool type_top(struct machine *machine, const Dwarf_Op *op)
{
	struct item item;

	return pop(machine, &item) && take_type(machine, op, &item) && push_item(machine, item);
}

static bool push_typed_constant(struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;

	if (dwarf_getlocation_attr(machine->ops.attribute, op, &attribute) != 0 ||
	    dwarf_formblock(&attribute, &block) != 0 || !is_word_or_less(block.length))
		return false;

	struct cursor bytes =
		cursor_over(block.data, block.length, machine->query->object->facts.big_endian);

	return push_constant(machine, cursor_unsigned(&bytes, block.length)) &&
	       type_top(machine, op);
}

/* ---- Arithmetic ---- */

static bool load(struct machine *machine, uint64_t size)
{
	struct item address;

	return is_word_or_less(size) && pop_integer(machine, &address) &&
	       push(machine, ir_load(machine->ir, address.value, size, false));
}

static bool add(struct machine *machine, uint64_t amount)
{
	struct item item;

	if (!pop_integer(machine, &item))
		return false;
	item.value = ir_offset(machine->ir, item.value, (int64_t)amount);
	return push_item(machine, item);
}

enum __attribute__((packed)) sign_rule {
	SIGN_IGNORED,
	SIGN_NEVER,
	SIGN_ALWAYS,
	SIGN_IF_TYPED,
	SIGN_UNLESS_TYPED,
};

struct binary_op {
	uint8_t atom;
	enum sign_rule sign;
	enum ir_operator how;
	uint8_t orders; /* of a comparison */
};

static const struct binary_op binary_ops[] = {
	{DW_OP_plus, SIGN_IGNORED, .how = IR_ADD},
	{DW_OP_minus, SIGN_IGNORED, .how = IR_SUBTRACT},
	{DW_OP_mul, SIGN_IGNORED, .how = IR_MULTIPLY},
	{DW_OP_div, SIGN_UNLESS_TYPED, .how = IR_DIVIDE},
	{DW_OP_mod, SIGN_IF_TYPED, .how = IR_REMAINDER},
	{DW_OP_and, SIGN_IGNORED, .how = IR_AND},
	{DW_OP_or, SIGN_IGNORED, .how = IR_OR},
	{DW_OP_xor, SIGN_IGNORED, .how = IR_XOR},
	{DW_OP_shl, SIGN_IGNORED, .how = IR_SHIFT_LEFT},
	{DW_OP_shr, SIGN_NEVER, .how = IR_SHIFT_RIGHT},
	{DW_OP_shra, SIGN_ALWAYS, .how = IR_SHIFT_RIGHT},
	{DW_OP_eq, SIGN_IGNORED, .orders = ORDER_EQUAL},
	{DW_OP_ne, SIGN_IGNORED, .orders = ORDERS_UNEQUAL},
	{DW_OP_lt, SIGN_UNLESS_TYPED, .orders = ORDER_LESS},
	{DW_OP_le, SIGN_UNLESS_TYPED, .orders = ORDER_LESS | ORDER_EQUAL},
	{DW_OP_gt, SIGN_UNLESS_TYPED, .orders = ORDER_GREATER},
	{DW_OP_ge, SIGN_UNLESS_TYPED, .orders = ORDER_GREATER | ORDER_EQUAL},
};

static bool is_signed_for(enum sign_rule rule, enum number_kind kind)
{
	if (rule == SIGN_IF_TYPED || (rule == SIGN_UNLESS_TYPED && kind != NUMBER_GENERIC))
		return kind == NUMBER_SIGNED;
	return rule == SIGN_ALWAYS || rule == SIGN_UNLESS_TYPED;
}

/*
 * LLVM copies an operation on a narrow integer into DWARF without extending its operands, and does
 * not tell a signed remainder or comparison from an unsigned one. Negative numbers come out wrong.
 */
static bool is_mistranslated(const struct machine *machine, const struct binary_op *op)
{
	const struct subprogram *subprogram = machine->query->subprogram;

	return subprogram && subprogram->unit->compiler == COMPILER_CLANG &&
	       (op->sign > SIGN_NEVER || op->orders);
}

/* Whether the operation is known to be one on whole words: nothing later narrows its result. */
static bool is_on_words(const struct machine *machine, const Dwarf_Op *op)
{
	while (++op < machine->ops.items + machine->ops.count)
		if (op->atom == DW_OP_and || op->atom == DW_OP_shl || op->atom == DW_OP_convert ||
		    op->atom == DW_OP_GNU_convert)
			return false;
	return machine->ops.is_wide;
}

/*
 * Compilers describe a division or a right shift of 32 bits as one of whole words, whatever the
 * upper halves hold, and gcc describes an unsigned division as a signed one. This lets an operand
 * pass only if all those readings agree.
 */
static ir_ref if_narrow(struct ir *ir, ir_ref value, const struct binary_op *op)
{
	ir_ref narrow = op->how == IR_DIVIDE
				? ir_operate(ir, IR_AND, value, ir_constant(ir, INT32_MAX))
				: ir_extend(ir, value, sizeof(uint32_t), op->sign == SIGN_ALWAYS);

	if (narrow == value)
		return value;
	return ir_select(ir, ir_compare(ir, ORDER_EQUAL, narrow, IR_UNSIGNED, value, IR_UNSIGNED),
			 value, ir_fail(ir, OPTIMISED_OUT));
}

static bool run_binary(struct machine *machine, const struct binary_op *op, const Dwarf_Op *at)
{
	struct ir *ir = machine->ir;
	struct item left, right;
	uint64_t count;

	if (!pop_integer(machine, &right) || !pop_integer(machine, &left) ||
	    is_mistranslated(machine, op))
		return false;

	bool is_shift = op->how >= IR_SHIFT_LEFT;

	if (!is_shift || !ir_is_constant(ir, right.value, &count))
		count = 0;
	/* The program would take such a count modulo 64. */
	if (count >= 64)
		return false;

	bool is_signed = is_signed_for(op->sign, left.kind);
	enum ir_kind kind = is_signed ? IR_SIGNED : IR_UNSIGNED;

	if (op->sign != SIGN_IGNORED || op->orders) {
		left.value = ir_extend(ir, left.value, left.size, is_signed);
		right.value = ir_extend(ir, right.value, right.size, is_signed);
	}
	if (op->sign != SIGN_IGNORED && !op->orders && left.kind == NUMBER_GENERIC && count < 32 &&
	    !is_on_words(machine, at)) {
		left.value = if_narrow(ir, left.value, op);
		right.value = is_shift ? right.value : if_narrow(ir, right.value, op);
	}
	if (op->orders)
		return push(machine,
			    ir_compare(ir, op->orders, left.value, kind, right.value, kind));
	left.value = ir_arithmetic(ir, op->how, left.value, kind, right.value, kind);
	return push_item(machine, left);
}

static bool run_unary(struct machine *machine, uint8_t atom)
{
	struct ir *ir = machine->ir;
	struct item item;

	if (!pop_integer(machine, &item))
		return false;

	ir_ref zero = ir_constant(ir, 0), negated = ir_operate(ir, IR_SUBTRACT, zero, item.value);

	if (atom == DW_OP_not)
		item.value = ir_operate(ir, IR_XOR, item.value, ir_constant(ir, UINT64_MAX));
	else if (atom == DW_OP_neg)
		item.value = negated;
	else if (item.kind != NUMBER_UNSIGNED)
		item.value = ir_select(ir,
				       ir_compare(ir, ORDER_LESS,
						  ir_extend(ir, item.value, item.size, true),
						  IR_SIGNED, zero, IR_SIGNED),
				       negated, item.value);
	return push_item(machine, item);
}

/* ---- Entry values ---- */

/* Returns IR_NONE if the call does not tell the value. */
static ir_ref value_at_call(const struct machine *callee, const struct call_site *site,
			    struct passed_value wanted)
{
	const struct location_query frame = {
		.object = callee->query->object,
		.subprogram = site->caller,
		.link_address = site->return_address - 1,
		.view = VIEW_LAST,
		.callee = callee->query,
	};
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!call_site_value(site, wanted, &attribute) ||
	    dwarf_getlocation(&attribute, &ops, &count) != 0)
		return IR_NONE;

	struct machine machine = {.query = &frame,
				  .ops = {&attribute, ops, count, false},
				  .ir = callee->ir,
				  .effort = callee->effort};
	ir_ref value = run_from(&machine, 0);

	return value && !ir_failure(callee->ir, value) ? value : IR_NONE;
}

static ir_ref choose_by_caller(const struct machine *machine, struct passed_value wanted)
{
	const struct location_query *query = machine->query;
	const struct call_sites *sites = call_sites_of(query->object, query->subprogram);
	struct ir *ir = machine->ir;

	if (sites->problem)
		return ir_fail(ir, "%s", sites->problem);

	ir_ref choice = ir_fail(ir, NOT_TOLD);

	if (machine->effort->calls + sites->count > MAX_CALLS)
		return choice;
	machine->effort->calls += sites->count;

	ir_ref returns_to = frame_return_address(query, ir);

	for (const struct call_site *site = sites->items; site < sites->items + sites->count;
	     site++) {
		ir_ref value = value_at_call(machine, site, wanted);

		if (value)
			choice = ir_select(ir,
					   ir_compare(ir, ORDER_EQUAL, returns_to, IR_UNSIGNED,
						      ir_constant(ir, site->return_address),
						      IR_UNSIGNED),
					   value, choice);
	}
	return choice;
}

/* A caller may pass on an entry value of its own, but that is followed only once. */
static bool push_passed(struct machine *machine, struct passed_value wanted)
{
	const struct location_query *query = machine->query;

	if (!query->subprogram || (query->callee && query->callee->callee))
		return false;
	machine->uses_caller = true;
	/* For a trial, any value will do that is not known before the hit. */
	return push(machine, query->is_trial ? ir_context(machine->ir, CONTEXT_THREAD_POINTER)
					     : choose_by_caller(machine, wanted));
}

static bool push_entry_value(struct machine *machine, const Dwarf_Op *op)
{
	struct item item = generic(machine, IR_NONE), found;
	struct machine inner = *machine;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;
	uint64_t number;

	inner.ops.attribute = &attribute;
	if (machine->query->as_passed ||
	    dwarf_getlocation_attr(machine->ops.attribute, op, &attribute) != 0 ||
	    dwarf_getlocation(&attribute, &ops, &count) != 0 || count != 1)
		return false;
	if (!op_names_register(ops, &number)) {
		number = ops->number;
		if ((ops->atom != DW_OP_regval_type && ops->atom != DW_OP_GNU_regval_type) ||
		    !take_type(&inner, ops, &item))
			return false;
	}
	if (number >= FETCH_NO_REGISTER ||
	    !push_passed(machine, (struct passed_value){.number = (uint16_t)number}) ||
	    !pop(machine, &found))
		return false;
	item.value = found.value;
	return push_item(machine, item);
}

static bool push_parameter(struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Die parameter;

	return dwarf_getlocation_die(machine->ops.attribute, op, &parameter) == 0 &&
	       push_passed(machine, (struct passed_value){.parameter = parameter.addr});
}

/* ---- Running ---- */

static bool run(struct machine *machine, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push_constant(machine, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return push_constant(machine, op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(machine, (uint64_t)op->atom - DW_OP_breg0, op->number);
	for (size_t i = 0; i < ARRAY_SIZE(binary_ops); i++)
		if (binary_ops[i].atom == op->atom)
			return run_binary(machine, &binary_ops[i], op);
	switch (op->atom) {
	case DW_OP_nop:
		return true;
	case DW_OP_bregx:
		return push_register(machine, op->number, op->number2);
	case DW_OP_addr:
		return push_address(machine, op->number);
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return push_indexed(machine, op, true);
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		return push_indexed(machine, op, false);
	case DW_OP_call_frame_cfa:
		return push_frame_address(machine);
	case DW_OP_fbreg:
		return push_frame_base(machine) && add(machine, op->number);
	case DW_OP_plus_uconst:
		return add(machine, op->number);
	case DW_OP_deref:
		return load(machine, object_word_size(machine->query->object));
	case DW_OP_deref_size:
		return load(machine, op->number);
	case DW_OP_dup:
		return pick(machine, 0);
	case DW_OP_over:
		return pick(machine, 1);
	case DW_OP_pick:
		return pick(machine, op->number);
	case DW_OP_drop:
		return pop(machine, &(struct item){0});
	case DW_OP_swap:
		return sink(machine, 1);
	case DW_OP_rot:
		return sink(machine, 2);
	case DW_OP_not:
	case DW_OP_neg:
	case DW_OP_abs:
		return run_unary(machine, op->atom);
	case DW_OP_convert:
	case DW_OP_GNU_convert:
		return retype(machine, op, true);
	case DW_OP_reinterpret:
	case DW_OP_GNU_reinterpret:
		return retype(machine, op, false);
	case DW_OP_const_type:
	case DW_OP_GNU_const_type:
		return push_typed_constant(machine, op);
	case DW_OP_regval_type:
	case DW_OP_GNU_regval_type:
		return push_register(machine, op->number, 0) && type_top(machine, op);
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
		return load(machine, op->number) && type_top(machine, op);
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		return make_thread_local(machine);
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		return push_entry_value(machine, op);
	case DW_OP_GNU_parameter_ref:
		return push_parameter(machine, op);
	default:
		return false;
	}
}

/* Finds the operation that the branch at `from` goes to. A program has no loops, so it is later. */
static bool find_target(const struct expression_ops *ops, size_t from, size_t *out)
{
	int16_t distance = (int16_t)ops->items[from].number;
	uint64_t target = ops->items[from].offset + BRANCH_OP_BYTES + (uint64_t)distance;

	for (*out = from + 1; *out < ops->count && ops->items[*out].offset < target;)
		++*out;
	return distance >= 0 && (*out == ops->count || ops->items[*out].offset == target);
}

static ir_ref run_branch(struct machine *machine, size_t at)
{
	struct item condition;
	size_t target;

	if (!pop_integer(machine, &condition) || !find_target(&machine->ops, at, &target) ||
	    machine->effort->branches == MAX_BRANCHES)
		return IR_NONE;
	machine->effort->branches++;

	struct stack before = machine->stack;
	ir_ref taken = run_from(machine, target);

	machine->stack = before;

	ir_ref not_taken = taken ? run_from(machine, at + 1) : IR_NONE;

	machine->effort->branches--;
	return not_taken ? ir_select(machine->ir, condition.value, taken, not_taken) : IR_NONE;
}

/* Returns the value that ends up on top, or IR_NONE. */
static ir_ref run_from(struct machine *machine, size_t first)
{
	struct item result;

	for (size_t at = first, next; at < machine->ops.count; at = next) {
		const Dwarf_Op *op = &machine->ops.items[at];

		next = at + 1;
		if (++machine->effort->steps > MAX_STEPS)
			return IR_NONE;
		if (op->atom == DW_OP_bra)
			return run_branch(machine, at);
		if (op->atom == DW_OP_skip ? !find_target(&machine->ops, at, &next)
					   : !run(machine, op))
			return IR_NONE;
	}
	return pop(machine, &result) ? result.value : IR_NONE;
}

/* Notes if the value has one of the plain forms that the checks of a location understand. */
static void recognise(const struct ir *ir, struct location *location)
{
	const struct ir_node *node = ir_node(ir, location->value);
	bool is_loaded = node->op == IR_LOAD && node->size == CONVENTION_WORD;
	uint64_t offset = 0;

	if (is_loaded)
		node = ir_node(ir, node->operands[0]);
	if (node->op == IR_ARITHMETIC) {
		if (node->how != IR_ADD || !ir_is_constant(ir, node->operands[1], &offset))
			return;
		node = ir_node(ir, node->operands[0]);
	}
	if (node->op == IR_REGISTER)
		*(is_loaded ? &location->pointer : &location->sum) =
			(struct register_sum){(uint16_t)node->number, (int64_t)offset};
	else if (!is_loaded && node->op == IR_CONTEXT && node->context == CONTEXT_LOAD_BIAS)
		location->link_address = offset;
}

const char *location_compute(const struct location_query *query, struct expression_ops ops,
			     struct ir *ir, struct location *out)
{
	struct effort effort = {0};
	struct machine machine = {
		.query = query, .ops = ops, .ir = ir, .effort = &effort, .reason = OPTIMISED_OUT};
	uint64_t number;

	*out = location_of_kind(LOCATION_MEMORY);
	if (ops.count == 0)
		return OPTIMISED_OUT;
	if (ops.count == 1 && ops.items->atom == DW_OP_implicit_value) {
		out->kind = LOCATION_BYTES;
		return dwarf_getlocation_implicit_value(ops.attribute, ops.items, &out->bytes) == 0
			       ? NULL
			       : OPTIMISED_OUT;
	}
	if (ops.count == 1 && op_names_register(ops.items, &number)) {
		out->kind = LOCATION_REGISTER;
		machine.ops.count = 0;
		if (!push_register(&machine, number, 0))
			return OPTIMISED_OUT;
	} else if (ops.items[ops.count - 1].atom == DW_OP_stack_value) {
		out->kind = LOCATION_VALUE;
		machine.ops.count--;
	}
	out->value = run_from(&machine, 0);
	if (!out->value)
		return machine.reason;
	out->registers = machine.registers;
	out->uses_caller = machine.uses_caller;
	recognise(ir, out);
	return ir_failure(ir, out->value);
}
