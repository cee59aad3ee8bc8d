/* Where a file's thread-local variables lie. */
#pragma once

#include "elf/types.h"

/*
 * Turns the value of a thread-local symbol into its distance from the thread pointer. Returns NULL,
 * or why it cannot, in words that follow the symbol's name.
 */
const char *object_thread_offset(const struct object *object, uint64_t value, uint64_t *out);
