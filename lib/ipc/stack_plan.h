/* How much of the stack a hit copies, on any backend. */
#pragma once

#include "ipc/protocol.h"

/* The sizes of the copy for a host that has not set `stack_size`. */
#define STACK_IN_TARGET ((size_t)24 << 10) /* it fits the smallest ring of a default pool */
#define STACK_BY_MONITOR ((size_t)256 << 10)

/* Adds the stack to a site's plan, whose probe wants it, if its records can become events. */
void stack_plan_add(const struct settings *settings, size_t usual_size, struct site_spec *site);
