/*
 * A branch runs both ways, and gives a choice between the two results.
 *
 * An entry value is what a register held when the function was called. The register has been reused
 * since, but the caller's DWARF may tell how to compute the argument again from the caller's frame.
 * Which caller that is, only the hit knows, so the value is a choice by the return address.
 */
#include "dwarf/expression.h"

#include "dwarf/call_sites.h"
#include "dwarf/frame_registers.h"
#include "dwarf/machine_addresses.h"
#include "dwarf/machine_numbers.h"
#include "ir/compare.h"

#define MAX_STEPS 1024	  /* over all branches and callers */
#define MAX_BRANCHES 16	  /* one inside another */
#define MAX_CALLS 96	  /* that one value may choose from, with the callers' callers */
#define BRANCH_OP_BYTES 3 /* a branch counts from its own end */

#define NOT_TOLD OPTIMISED_OUT ", and its caller does not tell what it passed"

static ir_ref run_from(struct machine *machine, size_t first);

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
	return push_word(machine, query->is_trial ? ir_context(machine->ir, CONTEXT_THREAD_POINTER)
						  : choose_by_caller(machine, wanted));
}

static bool push_entry_value(struct machine *machine, const Dwarf_Op *op)
{
	struct item item = generic_item(machine, IR_NONE), found;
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
	    !pop_item(machine, &found))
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

static bool run(struct machine *machine, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push_constant(machine, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return push_constant(machine, op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(machine, (uint64_t)op->atom - DW_OP_breg0, op->number);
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
		return push_frame_base(machine) && run_add(machine, op->number);
	case DW_OP_plus_uconst:
		return run_add(machine, op->number);
	case DW_OP_deref:
		return run_load(machine, object_word_size(machine->query->object));
	case DW_OP_deref_size:
		return run_load(machine, op->number);
	case DW_OP_dup:
		return pick(machine, 0);
	case DW_OP_over:
		return pick(machine, 1);
	case DW_OP_pick:
		return pick(machine, op->number);
	case DW_OP_drop:
		return pop_item(machine, &(struct item){0});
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
		return run_retype(machine, op, true);
	case DW_OP_reinterpret:
	case DW_OP_GNU_reinterpret:
		return run_retype(machine, op, false);
	case DW_OP_const_type:
	case DW_OP_GNU_const_type:
		return push_typed_constant(machine, op);
	case DW_OP_regval_type:
	case DW_OP_GNU_regval_type:
		return push_register(machine, op->number, 0) && type_top(machine, op);
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
		return run_load(machine, op->number) && type_top(machine, op);
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		return make_thread_local(machine);
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		return push_entry_value(machine, op);
	case DW_OP_GNU_parameter_ref:
		return push_parameter(machine, op);
	default:
		return run_binary(machine, op);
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
	return pop_item(machine, &result) ? result.value : IR_NONE;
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
