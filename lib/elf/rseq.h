/* Restartable sequences: code that the kernel aborts if a thread is interrupted in it. */
#pragma once

#include "elf/types.h"

/* Gives the sequence at *position, which starts at 0, and steps on. False after the last. */
bool object_next_sequence(struct object *object, size_t *position, struct code_range *out);
