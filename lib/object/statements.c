/* Every source line that has code, for suggesting one. */
#include "object/debug_info.h"
#include "object/lines.h"

void object_each_statement(struct object *object,
			   void (*visit)(void *context, const char *path, uint32_t line),
			   void *context)
{
	struct debug_info *info = object_debug_info(object);

	if (!info)
		return;
	vec_each(unit, &info->units) {
		Dwarf_Lines *rows;
		size_t count;

		if (dwarf_getsrclines(&unit->die, &rows, &count) != 0)
			continue;
		for (size_t i = 0; i < count; i++) {
			Dwarf_Line *row = dwarf_onesrcline(rows, i);
			const char *name = dwarf_linesrc(row, NULL, NULL);
			bool is_statement, is_end;
			Dwarf_Addr address;
			int line;

			/* Code that the linker dropped keeps its rows. */
			if (name && dwarf_linebeginstatement(row, &is_statement) == 0 &&
			    is_statement && dwarf_lineendsequence(row, &is_end) == 0 && !is_end &&
			    dwarf_lineno(row, &line) == 0 && line > 0 &&
			    dwarf_lineaddr(row, &address) == 0 && unit_at(object, address) == unit)
				visit(context, source_path(info, unit, name), (uint32_t)line);
		}
	}
}
