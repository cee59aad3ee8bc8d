/* The table in the arena in which trampolines look up the return address of a tail call. */
#pragma once

#include "monitor/ptrace/inject.h"

/* What a hit that the monitor records itself is to make of a key. */
enum return_state return_table_state(const struct address_space *space, uint64_t key);

/* Makes room for the table, or for a larger one. Without `needed`, only if there is one already. */
void return_table_reserve(struct address_space *space, struct injection *injection,
			  const struct code_range *near, bool needed);

/*
 * Lets the waiting calls be followed. This comes after the arena is written, and before the jumps.
 */
void return_table_publish(struct address_space *space);

/* Forgets the addresses in code that has gone, since other code may take its place. */
void return_table_forget(struct address_space *space, const struct code_range *extent);
