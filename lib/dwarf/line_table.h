/* The rows of a unit's line table. */
#pragma once

#include "base/ranges.h"
#include "dwarf/internal.h"

/* Returns the rows of the code that the linker kept, in order of address. */
const struct line_rows *unit_rows(struct unit *unit);

/*
 * Returns the full path of a source file that libdw calls `name`. It lives as long as the object.
 */
const char *source_path(struct debug_info *info, struct unit *unit, const char *name);

/* The position of the first row at or after an address. */
static inline size_t rows_before(const struct line_rows *rows, uint64_t link_address)
{
	return link_address ? ranges_up_to(rows, link_address - 1) : 0;
}

static inline bool row_has_line(const struct line_row *row)
{
	return row->source && row->line > 0 && row->line <= INT32_MAX;
}

static inline bool row_starts_statement(const struct line_row *row)
{
	return row->is_statement && row_has_line(row);
}
