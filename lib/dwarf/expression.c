#include "dwarf/expression.h"

#include "arch/register_names.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/frame_address.h"
#include "dwarf/internal.h"
#include "dwarf/prologue.h"
#include "elf/object.h"
#include "elf/sections.h"
#include "elf/tls.h"

#define STACK_MAX 8

struct machine {
	const struct location_query *query;
	Dwarf_Attribute *attribute;
	struct fetch stack[STACK_MAX];
	size_t depth;
	const char *reason; /* why it failed, if there is more to say than usual */
	bool used_table;    /* it has read .debug_addr */
};

static bool push(struct machine *machine, struct fetch fetch)
{
	if (machine->depth == STACK_MAX)
		return false;
	machine->stack[machine->depth++] = fetch;
	return true;
}

static struct fetch *top(struct machine *machine)
{
	return machine->depth ? &machine->stack[machine->depth - 1] : NULL;
}

static bool apply(struct machine *machine, enum fetch_op op, uint64_t size, uint64_t amount)
{
	struct fetch_step step = {op, (uint8_t)size, false, (int64_t)amount};

	return top(machine) && fetch_append(top(machine), step);
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	return dialect_has_register(machine->query->object->facts.dialect, number) &&
	       push(machine, fetch_register((uint16_t)number)) &&
	       apply(machine, FETCH_ADD, 0, offset);
}

static bool push_address(struct machine *machine, uint64_t link_address)
{
	struct fetch fetch = fetch_constant((int64_t)link_address);

	/* What the linker discarded is left at address 0. */
	fetch.add_load_bias = true;
	return link_address && object_segment_at(machine->query->object, link_address) &&
	       push(machine, fetch);
}

static bool push_indexed(struct machine *machine, const Dwarf_Op *op, bool is_address)
{
	Dwarf_Attribute entry;
	Dwarf_Word value;

	if (dwarf_getlocation_attr(machine->attribute, op, &entry) != 0)
		return false;
	machine->used_table = true;
	if (is_address)
		return dwarf_formaddr(&entry, &value) == 0 && push_address(machine, value);
	return dwarf_formudata(&entry, &value) == 0 &&
	       push(machine, fetch_constant((int64_t)value));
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

static bool names_register(const Dwarf_Op *op, uint64_t *number)
{
	*number = op->atom == DW_OP_regx ? op->number : (uint64_t)op->atom - DW_OP_reg0;
	return op->atom == DW_OP_regx || (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31);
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
	if (!names_register(ops, &number) || !push_register(machine, number, 0))
		return false;
	if (frame_base_holds(query, (uint16_t)number))
		return true;
	machine->reason = "its stack frame is not in place here";
	return false;
}

static bool is_sum(const struct fetch *fetch)
{
	return !fetch->step_count && !fetch->add_load_bias && !fetch->add_thread_pointer;
}

static bool is_constant(const struct fetch *fetch)
{
	return is_sum(fetch) && fetch->base == FETCH_NO_REGISTER &&
	       fetch->index == FETCH_NO_REGISTER;
}

/* Moves the registers of `from` to where `to` has room for them. */
static bool add_sum(struct fetch *to, const struct fetch *from)
{
	if (is_constant(from))
		return fetch_append(to, (struct fetch_step){FETCH_ADD, 0, false, from->offset});
	if (to->step_count || !is_sum(from) || to->index != FETCH_NO_REGISTER ||
	    (from->base != FETCH_NO_REGISTER && from->index != FETCH_NO_REGISTER))
		return false;
	to->index = from->base != FETCH_NO_REGISTER ? from->base : from->index;
	to->scale = from->base != FETCH_NO_REGISTER ? 1 : from->scale;
	to->offset = (int64_t)((uint64_t)to->offset + (uint64_t)from->offset);
	return true;
}

static bool multiply(struct fetch *fetch, uint64_t factor)
{
	if (!is_sum(fetch) || fetch->index != FETCH_NO_REGISTER ||
	    (factor != 1 && factor != 2 && factor != 4 && factor != 8))
		return false;
	fetch->index = fetch->base;
	fetch->base = FETCH_NO_REGISTER;
	fetch->scale = (uint8_t)factor;
	fetch->offset = (int64_t)((uint64_t)fetch->offset * factor);
	return true;
}

static bool mask(struct machine *machine, uint64_t bits)
{
	for (size_t size = 1; size <= sizeof(bits); size *= 2)
		if (bits == extend(UINT64_MAX, size, false))
			return apply(machine, FETCH_NARROW, size, 0);
	return false;
}

static bool run_binary(struct machine *machine, uint8_t atom)
{
	if (machine->depth < 2)
		return false;

	struct fetch right = machine->stack[--machine->depth];
	struct fetch *left = top(machine);
	uint64_t amount = (uint64_t)right.offset;

	if (atom == DW_OP_plus) {
		if (add_sum(left, &right))
			return true;
		if (!add_sum(&right, left))
			return false;
		*left = right;
		return true;
	}
	if (!is_constant(&right))
		return false;
	switch (atom) {
	case DW_OP_minus:
		return apply(machine, FETCH_ADD, 0, -amount);
	case DW_OP_mul:
		return multiply(left, amount);
	case DW_OP_shl:
		return amount < 64 && multiply(left, UINT64_C(1) << amount);
	case DW_OP_shr:
		return amount < 64 && apply(machine, FETCH_SHIFT_RIGHT, 0, amount);
	default:
		return mask(machine, amount);
	}
}

/*
 * In a split unit's .debug_addr, gcc and GNU ld leave a thread-local variable's address where its
 * offset belongs.
 */
static bool mend_thread_offset(const struct object *object, struct fetch *fetch)
{
	const GElf_Phdr *block = object_program_header(object, PT_TLS);
	uint64_t value = (uint64_t)fetch->offset;

	if (!block || value - block->p_vaddr >= block->p_memsz)
		return true;
	fetch->offset = (int64_t)(value - block->p_vaddr);
	/* A value that would be valid both as an address and as an offset is refused. */
	return value >= block->p_memsz;
}

static bool make_thread_local(struct machine *machine)
{
	struct object *object = machine->query->object;
	struct fetch *fetch = top(machine);
	uint64_t offset;

	if (!fetch || !is_constant(fetch) ||
	    (machine->used_table && !mend_thread_offset(object, fetch)))
		return false;
	if (object_thread_offset(object, (uint64_t)fetch->offset, &offset)) {
		machine->reason = "it is thread-local, and only the loader knows where it is";
		return false;
	}
	fetch->offset = (int64_t)offset;
	fetch->add_thread_pointer = true;
	return true;
}

/*
 * Only integers are converted. A conversion to the generic type names no type, and changes nothing.
 */
static bool convert(struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Die type;

	if (op->number == 0)
		return top(machine);
	if (!top(machine) || dwarf_getlocation_die(machine->attribute, op, &type) != 0)
		return false;

	uint64_t encoding = die_number(&type, DW_AT_encoding, 0);
	uint64_t size = die_number(&type, DW_AT_byte_size, 0);
	struct fetch_step step = {FETCH_NARROW, (uint8_t)size, encoding == DW_ATE_signed, 0};

	return (encoding == DW_ATE_signed || encoding == DW_ATE_unsigned) &&
	       (size == 1 || size == 2 || size == 4 || size == 8) &&
	       fetch_append(top(machine), step);
}

static bool run(struct machine *machine, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push(machine, fetch_constant(op->atom - DW_OP_lit0));
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return push(machine, fetch_constant((int64_t)op->number));
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(machine, (uint64_t)op->atom - DW_OP_breg0, op->number);
	switch (op->atom) {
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
		return push_frame_base(machine) && apply(machine, FETCH_ADD, 0, op->number);
	case DW_OP_plus_uconst:
		return apply(machine, FETCH_ADD, 0, op->number);
	case DW_OP_deref:
		return apply(machine, FETCH_LOAD, object_word_size(machine->query->object), 0);
	case DW_OP_deref_size:
		return (op->number == 1 || op->number == 2 || op->number == 4 || op->number == 8) &&
		       apply(machine, FETCH_LOAD, op->number, 0);
	case DW_OP_plus:
	case DW_OP_minus:
	case DW_OP_mul:
	case DW_OP_shl:
	case DW_OP_shr:
	case DW_OP_and:
		return run_binary(machine, op->atom);
	case DW_OP_convert:
	case DW_OP_GNU_convert:
		return convert(machine, op);
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		return make_thread_local(machine);
	default:
		return false;
	}
}

static bool push_implicit(struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Block block;

	if (dwarf_getlocation_implicit_value(machine->attribute, op, &block) != 0 ||
	    block.length == 0 || block.length > sizeof(uint64_t))
		return false;

	struct cursor bytes =
		cursor_over(block.data, block.length, machine->query->object->facts.big_endian);

	return push(machine, fetch_constant((int64_t)cursor_unsigned(&bytes, block.length)));
}

static bool run_all(struct machine *machine, const Dwarf_Op *ops, size_t count,
		    struct location *out)
{
	uint64_t number;

	if (count == 0)
		return false;
	if (count == 1 && names_register(ops, &number)) {
		out->kind = LOCATION_REGISTER;
		return push_register(machine, number, 0);
	}
	out->kind = LOCATION_VALUE;
	if (ops->atom == DW_OP_implicit_value)
		return count == 1 && push_implicit(machine, ops);
	if (ops[count - 1].atom == DW_OP_stack_value)
		count--;
	else
		out->kind = LOCATION_MEMORY;
	for (size_t i = 0; i < count; i++)
		if (!run(machine, &ops[i]))
			return false;
	return machine->depth > 0;
}

const char *location_compute(const struct location_query *query, Dwarf_Attribute *attribute,
			     const Dwarf_Op *ops, size_t count, struct location *out)
{
	struct machine machine = {.query = query, .attribute = attribute, .reason = OPTIMISED_OUT};

	if (!run_all(&machine, ops, count, out))
		return machine.reason;
	out->fetch = *top(&machine);
	return NULL;
}
