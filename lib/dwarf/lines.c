#include "dwarf/lines.h"

#include "dwarf/debug_info.h"
#include "dwarf/go_lines.h"
#include "dwarf/internal.h"
#include "dwarf/line_table.h"
#include "elf/debug_file.h"
#include "elf/go_table.h"

bool object_line_at(struct object *object, uint64_t link_address, const char **source,
		    uint32_t *line)
{
	struct unit *unit = unit_at(object, link_address);

	if (!unit)
		return go_line_at(object, link_address, source, line);

	const struct line_rows *rows = unit_rows(unit);
	size_t before = ranges_up_to(rows, link_address);
	const struct line_row *row = before ? &rows->items[before - 1] : NULL;

	if (!row || !code_range_has(&row->range, link_address) || !row_has_line(row))
		return false;
	*source = source_path(object->debug_info, unit, row->source);
	*line = row->line;
	return true;
}

bool object_has_lines(struct object *object)
{
	return object_has_debug_info(object) || go_table(object);
}

void object_each_statement(struct object *object,
			   void (*visit)(void *context, const char *path, uint32_t line),
			   void *context)
{
	struct debug_info *info = object_debug_info(object);

	go_each_statement(object, visit, context);
	debug_each_unit(unit, object)
	{
		const struct line_rows *rows = unit_rows(unit);

		vec_each(row, rows)
			if (row_starts_statement(row) && unit_at(object, row->range.start) == unit)
				visit(context, source_path(info, unit, row->source), row->line);
	}
}
