#include "dwarf/inlines.h"

#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/go_lines.h"
#include "dwarf/internal.h"
#include "dwarf/line_table.h"
#include "dwarf/subprogram.h"

static const char *name_of(Dwarf_Die *die)
{
	const char *name = die_linkage_name(die);

	return name ? name : dwarf_diename(die);
}

static struct inlined_call describe(struct object *object, struct unit *unit, Dwarf_Die *die)
{
	struct inlined_call call = {.name = name_of(die)};
	uint64_t file = die_number(die, DW_AT_call_file, UINT64_MAX);
	Dwarf_Files *files;
	size_t count;

	if (dwarf_getsrcfiles(&unit->die, &files, &count) < 0 || file >= count)
		return call;

	const char *name = dwarf_filesrc(files, file, NULL, NULL);

	call.line = name ? (uint32_t)die_number(die, DW_AT_call_line, 0) : 0;
	call.source = call.line ? source_path(object_debug_info(object), unit, name) : NULL;
	return call;
}

static bool step_inwards(Dwarf_Die *scope, uint64_t link_address)
{
	die_each_child(child, scope) {
		int tag = dwarf_tag(&child);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(&child, link_address) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

bool object_inlined_calls(struct object *object, uint64_t link_address, struct inlined_calls *out)
{
	struct subprogram *subprogram = subprogram_at(object, link_address);
	Dwarf_Die calls[DIE_MAX_DEPTH];
	size_t count = 0;

	if (!subprogram)
		return go_inlined_calls(object, link_address, out);

	Dwarf_Die scope = subprogram->die;

	for (size_t depth = 0; depth < DIE_MAX_DEPTH && step_inwards(&scope, link_address); depth++)
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			calls[count++] = scope;
	while (count)
		if (!vec_push(out, describe(object, subprogram->unit, &calls[--count])))
			return false;
	return true;
}
