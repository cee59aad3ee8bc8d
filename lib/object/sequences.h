/* Restartable sequences: code that the kernel aborts if it is interrupted, and so must not move. */
#pragma once

#include "object/object.h"

/* The one at *position, which starts at 0 and is stepped past it. False after the last. */
bool object_next_sequence(struct object *object, size_t *position, struct code_range *out);
