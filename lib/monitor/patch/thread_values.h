/* The values of a thread that a site's program may name, for a hit that the monitor records. */
#pragma once

#include "ir/interpreter.h"
#include "monitor/process/address_space.h"

/* This is a capture_source's `thread_value`, whose context is the thread. */
bool thread_value(void *context, enum ir_context which, uint64_t *out, char comm[COMM_SIZE]);
