/* Where the frame is at an instruction, as libdw works it out from the unwind tables. */
#include <dwarf.h>

#include "object/flow.h"
#include "object/internal.h"

static Dwarf_CFI *exception_table(struct object *object)
{
	struct frame_rules *rules = &object->frame_rules;

	if (!rules->exceptions_sought)
		rules->exceptions = dwarf_getcfi_elf(object->elf);
	rules->exceptions_sought = true;
	return rules->exceptions;
}

static bool has_debug_frame(const struct object *object)
{
	return object &&
	       (object_section(object, ".debug_frame") || object_section(object, ".zdebug_frame"));
}

/* Opening DWARF unpacks all of it, so look for the section first. */
static Dwarf_CFI *debug_table(struct object *object)
{
	struct frame_rules *rules = &object->frame_rules;

	if (!rules->debug_sought) {
		struct object *source =
			has_debug_frame(object) ? object : object_debug_file(object);

		rules->debug_sought = true;
		if (has_debug_frame(source))
			rules->dwarf = dwarf_begin_elf(source->elf, DWARF_C_READ, NULL);
	}
	return rules->dwarf ? dwarf_getcfi(rules->dwarf) : NULL;
}

static Dwarf_Frame *frame_in(Dwarf_CFI *table, uint64_t link_address)
{
	Dwarf_Frame *frame;

	return table && dwarf_cfi_addrframe(table, link_address, &frame) == 0 ? frame : NULL;
}

Dwarf_Frame *frame_rules_at(struct object *object, uint64_t link_address)
{
	Dwarf_Frame *frame = frame_in(exception_table(object), link_address);

	return frame ? frame : frame_in(debug_table(object), link_address);
}

bool object_frame_address(struct object *object, uint64_t link_address, uint16_t *dwarf_register,
			  int64_t *offset)
{
	AUTO_FREE Dwarf_Frame *frame = frame_rules_at(object, link_address);
	Dwarf_Op *rule;
	size_t count;

	if (!frame || dwarf_frame_cfa(frame, &rule, &count) < 0 || count != 1 ||
	    rule->atom != DW_OP_bregx || !dialect_has_register(object->facts.dialect, rule->number))
		return false;
	*dwarf_register = (uint16_t)rule->number;
	*offset = (int64_t)rule->number2;
	return true;
}

void frame_rules_free(struct frame_rules *rules)
{
	if (rules->exceptions)
		dwarf_cfi_end(rules->exceptions);
	dwarf_end(rules->dwarf);
}
