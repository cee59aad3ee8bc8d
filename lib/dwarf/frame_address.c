#include "dwarf/frame_address.h"

#include "arch/conventions.h"
#include "arch/register_names.h"
#include "dwarf/cfi.h"
#include "dwarf/internal.h"
#include "elf/go_table.h"

static bool go_frame_address(struct object *object, uint64_t link_address, uint16_t *dwarf_register,
			     int64_t *offset)
{
	const struct convention *convention =
		convention_for(object->facts.machine, object->facts.is_64_bit, true);
	struct go_function function;
	int32_t size = go_function_at(object, link_address, &function)
			       ? go_value_at(&function, GO_FRAME_SIZE, link_address)
			       : -1;

	if (size == -1 || !convention)
		return false;
	*dwarf_register = convention->stack_pointer;
	*offset = (int64_t)size + convention->frame_offset;
	return true;
}

bool object_frame_address(struct object *object, uint64_t link_address, uint16_t *dwarf_register,
			  int64_t *offset)
{
	AUTO_FREE Dwarf_Frame *frame = cfi_frame_at(object, link_address);
	Dwarf_Op *rule;
	size_t count;

	if (!frame)
		return go_frame_address(object, link_address, dwarf_register, offset);
	if (dwarf_frame_cfa(frame, &rule, &count) < 0 || count != 1 || rule->atom != DW_OP_bregx ||
	    !dialect_has_register(object->facts.dialect, rule->number))
		return false;
	*dwarf_register = (uint16_t)rule->number;
	*offset = (int64_t)rule->number2;
	return true;
}
