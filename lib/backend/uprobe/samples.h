/* The registers and the copy of the stack that the kernel can add to any sample. */
#pragma once

#include "backend/uprobe/kernel.h"
#include "base/cursor.h"

/* Adds the stack to the site's plan, as far as a sample can hold it. */
void sample_plan_stack(const struct kernel *kernel, struct site_spec *site);

void sample_register(struct perf_event_attr *attributes, uint16_t dwarf_number);

/* Asks for what the plan needs for unwinding, if anything. */
void sample_stack(struct perf_event_attr *attributes, const struct stack_plan *plan);

/* Adds to the snapshot what the event has asked for. The cursor is at the registers. */
bool sample_read(const struct event *event, struct cursor *cursor, struct snapshot *out);
