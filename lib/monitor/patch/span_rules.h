/* What each site of a probe on slow spans does to the table of runtime/span_table.h. */
#pragma once

#include "ipc/protocol.h"
#include "resolve/registry.h"

/* The ticks below which a span is surely shorter than `least` nanoseconds, by the host's clock. */
uint64_t span_rules_quick(const struct settings *settings, uint64_t least);

/*
 * Gives the site its rule, if it can have one. Its plan must be complete. False if memory ran out,
 * and then the other sites of its probe could take a slow span for a quick one.
 */
MUST_CHECK bool span_rules_add(const struct settings *settings, struct site *site);
