/* The monitor's own steps on the table of spans, for the hits that it records. */
#pragma once

#include "monitor/ptrace/thread.h"
#include "runtime/span_table.h"

/* Returns whether a span ends with the hit that is surely quick. */
bool span_steps_take(struct thread *thread, const struct span_rule *rule, uint64_t key,
		     uint64_t ticks);
