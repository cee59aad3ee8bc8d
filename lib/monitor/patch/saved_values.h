/*
 * An address space's table of the values that entries save for their returns; runtime/saved_table.h
 * explains it. Trampolines need it in the target, and the monitor then uses it there too. Otherwise
 * the monitor has it in its own memory.
 */
#pragma once

#include "ir/interpreter.h"
#include "monitor/ptrace/inject.h"

/* If the target has no room for the table, the sites that need it become breakpoints. */
void saved_values_map(struct address_space *space, struct injection *injection);
void saved_values_unmap(struct address_space *space, struct injection *injection);

/* These two are for a capture_source whose context is a thread. */
void saved_values_save(void *context, uint64_t key, uint64_t value, bool keeps_first);
bool saved_values_find(void *context, uint64_t key, uint64_t *out);

/* Lets go of what a return's program has used, once its hit is over. */
void saved_values_release(const struct site_program *program, const struct capture_source *source);
