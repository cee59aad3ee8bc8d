/* The states that something can be in, and which of them may follow which. */
#pragma once

#include "base/debug_log.h"

#define STATE_BIT(state) (1U << (state))

/* One row for each value of an enum of states. */
struct state_row {
	const char *name;
	unsigned int next; /* the STATE_BIT() of each state that may follow */
};

struct state_table {
	const char *subject; /* what has these states, such as "thread" */
	const struct state_row *rows;
};

/* Logs a change of state, and fails a CHECK if the table does not allow it. */
void state_table_check(const struct state_table *table, int id, unsigned int from, unsigned int to,
		       const struct debug_log *log, struct error *failure);
