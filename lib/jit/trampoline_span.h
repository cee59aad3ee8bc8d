/* A trampoline's steps on the table of runtime/span_table.h. */
#pragma once

#include "jit/builder.h"

/* How many of the request's probes keep a key in a slot until their commit. */
size_t spans_slots(const struct trampoline_request *request);

/*
 * Comes after a probe's captures, if it has a rule. Returns a skip that is taken if the record
 * needs no stack, or 0.
 */
size_t emit_span_step(struct builder *b, unsigned int number);

/* Comes after the commit. */
void emit_span_starts(struct builder *b);
