/* Giving a table its probes: those of the host, and those that it needs by itself. */
#pragma once

#include "api/probes.h"

/* Adds the probes for `under` and for the allocators, as the table's options need them. */
int feeds_add_own(struct sdtrace_table *table);

/* Removes all probes of the table, whose remaining hits then go nowhere. */
void feeds_remove_all(struct sdtrace_table *table);
