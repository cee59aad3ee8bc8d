/* Code that breaks if it is interrupted or moved, and so has to be seen with what is around it. */
#pragma once

#include "arch/code.h"
#include "elf/object.h"

/* The restartable sequence at *position, which starts at 0 and is stepped. False after the last. */
bool object_next_sequence(struct object *object, size_t *position, struct code_range *out);

/* An address in its segment. False unless that holds code that this machine runs. */
bool object_code_context(const struct object *object, uint64_t link_address,
			 struct code_context *out);
