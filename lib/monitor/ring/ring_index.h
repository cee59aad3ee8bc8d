/*
 * The index by which a trampoline finds its thread's ring. Its key is the thread pointer, or the
 * thread's id where several share one. A thread that does not find itself rings the doorbell, so
 * a missing slot is only slow, but a wrong one would mix two threads' records.
 *
 * Threads search it without a lock. So a slot is only filled or given up while its own thread is
 * stopped, and an index that has been outgrown stays mapped.
 */
#pragma once

#include "monitor/ptrace/inject.h"

/* Starts with the small index in the region's header. False if memory ran out. */
MUST_CHECK bool ring_index_begin(struct rings *rings);

/* To be called when the thread's state, thread pointer or ring changes. False if memory ran out. */
MUST_CHECK bool ring_index_update(struct rings *rings, struct writer *writer);

void ring_index_remove(struct rings *rings, struct writer *writer);

/* Whether the index is worth making larger, for a writer that lacks a slot. */
bool ring_index_may_grow(const struct rings *rings);
bool ring_index_grow(struct rings *rings, struct injection *injection);

void ring_index_free(struct ring_index *index);
