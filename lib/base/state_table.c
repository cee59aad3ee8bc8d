#include "base/state_table.h"

#include "base/check.h"

void state_table_check(const struct state_table *table, int id, unsigned int from, unsigned int to,
		       const struct debug_log *log, struct error *failure)
{
	const struct state_row *old = &table->rows[from], *new = &table->rows[to];

	if (from == to)
		return;
	debug_log(log, "%s %d: %s -> %s", table->subject, id, old->name, new->name);
	CHECK_THAT(failure, old->next & STATE_BIT(to), "%s %d cannot go from %s to %s",
		   table->subject, id, old->name, new->name);
}
