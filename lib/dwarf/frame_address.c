/* Where the frame is at an instruction, as libdw works it out from the unwind tables. */
#include <dwarf.h>

#include "arch/convention.h"
#include "elf/flow.h"
#include "elf/internal.h"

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

/* Code that the linker dropped keeps its entry, at address 0, where a long one covers real code. */
static uint64_t find_dropped_end(const struct object *object, Dwarf *dwarf)
{
	struct cursor table = debug_section(dwarf, "debug_frame");
	uint64_t end = 0;

	while (cursor_left(&table) > 0) {
		size_t offset_size;
		struct cursor entry = debug_take_entry(&table, &offset_size);
		bool is_cie = cursor_signed(&entry, offset_size) == -1;
		uint64_t start = cursor_unsigned(&entry, object_word_size(object));
		uint64_t size = cursor_unsigned(&entry, object_word_size(object));

		if (!is_cie && start == 0)
			end = MAX(end, size);
	}
	return end;
}

/* Opening DWARF unpacks all of it, so look for the section first. */
static Dwarf_CFI *debug_table(struct object *object, uint64_t link_address)
{
	struct frame_rules *rules = &object->frame_rules;

	if (!rules->debug_sought) {
		struct object *source =
			has_debug_frame(object) ? object : object_debug_file(object);

		rules->debug_sought = true;
		if (has_debug_frame(source))
			rules->dwarf = dwarf_begin_elf(source->elf, DWARF_C_READ, NULL);
		if (rules->dwarf)
			rules->dropped_end = find_dropped_end(object, rules->dwarf);
	}
	return rules->dwarf && link_address >= rules->dropped_end ? dwarf_getcfi(rules->dwarf)
								  : NULL;
}

static Dwarf_Frame *frame_in(Dwarf_CFI *table, uint64_t link_address)
{
	Dwarf_Frame *frame;

	return table && dwarf_cfi_addrframe(table, link_address, &frame) == 0 ? frame : NULL;
}

Dwarf_Frame *frame_rules_at(struct object *object, uint64_t link_address)
{
	Dwarf_Frame *frame = frame_in(exception_table(object), link_address);

	return frame ? frame : frame_in(debug_table(object, link_address), link_address);
}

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
	AUTO_FREE Dwarf_Frame *frame = frame_rules_at(object, link_address);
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

void frame_rules_free(struct frame_rules *rules)
{
	if (rules->exceptions)
		dwarf_cfi_end(rules->exceptions);
	dwarf_end(rules->dwarf);
}
