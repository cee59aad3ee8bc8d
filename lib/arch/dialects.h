/* The architectures whose files can be read, whichever one this was built for. */
#pragma once

#include "arch/operand.h"

/* Returns NULL for an architecture that is not known. One dialect serves both byte orders. */
const struct dialect *dialect_for(uint16_t elf_machine, bool is_64_bit);

/* Whether `code` starts with the no-op that a marker leaves. */
bool dialect_is_marker(const struct dialect *dialect, const uint8_t *code, size_t size);

/*
 * Gives the distance from the thread pointer to a program's own thread-local block of that size and
 * alignment. False if it is not known.
 */
bool dialect_thread_block(const struct dialect *dialect, uint64_t size, uint64_t alignment,
			  uint64_t *out);

/* Whether any architecture has a register of that name. */
bool register_exists(const char *name);
