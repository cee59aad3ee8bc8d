#include "dwarf/machine_addresses.h"

#include "arch/register_names.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/frame_address.h"
#include "dwarf/frame_registers.h"
#include "dwarf/prologue.h"
#include "elf/sections.h"
#include "elf/tls.h"

bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	if (!dialect_has_register(machine->query->object->facts.dialect, number))
		return false;
	machine->registers |= register_bit((uint16_t)number);
	return push_word(machine,
			 ir_offset(machine->ir,
				   frame_register(machine->query, machine->ir, (uint16_t)number),
				   (int64_t)offset));
}

bool push_address(struct machine *machine, uint64_t link_address)
{
	return link_address && object_segment_at(machine->query->object, link_address) &&
	       push_word(machine, ir_offset(machine->ir, ir_context(machine->ir, CONTEXT_LOAD_BIAS),
					    (int64_t)link_address));
}

bool push_indexed(struct machine *machine, const Dwarf_Op *op, bool is_address)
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

bool push_frame_address(struct machine *machine)
{
	const struct location_query *query = machine->query;
	uint16_t number;
	int64_t offset;

	if (object_frame_address(query->object, query->link_address, &number, &offset))
		return push_register(machine, number, (uint64_t)offset);
	machine->reason = "the unwind tables do not say where its frame is here";
	return false;
}

bool push_frame_base(struct machine *machine)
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

bool make_thread_local(struct machine *machine)
{
	struct object *object = machine->query->object;
	struct ir *ir = machine->ir;
	uint64_t value, offset;
	struct item item;

	if (!pop_item(machine, &item) || !ir_is_constant(ir, item.value, &value) ||
	    (machine->used_table && !mend_thread_offset(object, &value)))
		return false;
	if (object_thread_offset(object, value, &offset)) {
		machine->reason = "it is thread-local, and only the loader knows where it is";
		return false;
	}
	return push_word(machine,
			 ir_offset(ir, ir_context(ir, CONTEXT_THREAD_POINTER), (int64_t)offset));
}
