#include "dwarf/close.h"

#include "arch/code.h"
#include "dwarf/callers.h"
#include "dwarf/cfi.h"
#include "dwarf/folding.h"
#include "dwarf/inline_index.h"
#include "dwarf/internal.h"
#include "dwarf/lazy_sections.h"
#include "dwarf/split_units.h"
#include "dwarf/type_index.h"
#include "dwarf/unwind_code.h"
#include "elf/open.h"

static void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	vec_each(unit, &info->units) {
		stand_in_free(unit->stand_in);
		free(unit->missing);
		vec_free(&unit->rows);
		vec_each(subprogram, &unit->subprograms)
			free(subprogram->call_sites);
		vec_free(&unit->subprograms);
		vec_free(&unit->ranges);
	}
	vec_each(global, &info->globals)
		free(global->qualified_name);
	vec_each(package, &info->packages)
		object_close_elf(*package);
	vec_free(&info->packages);
	vec_free(&info->units);
	vec_free(&info->ranges);
	vec_free(&info->globals);
	map_free(&info->globals_by_name);
	callers_free(info->callers);
	inline_index_free(info->inlines);
	type_index_free(info->types);
	decoder_free(info->decoder);
	map_free_values(&info->full_paths);
	dwarf_end(info->dwarf);
	lazy_sections_free(info->lazy);
	dwarf_end(info->supplement_dwarf);
	object_close_elf(info->supplement);
	free(info);
}

void object_close(struct object *object)
{
	if (!object)
		return;
	debug_info_free(object->debug_info);
	cfi_free(object->cfi);
	code_frames_free(object->code_frames);
	forwarders_free(object->forwarders);
	object_close_elf(object);
}
