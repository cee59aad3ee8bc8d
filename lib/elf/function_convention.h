/* Which calling convention a function follows, as far as its file and its symbol tell. */
#pragma once

#include "arch/convention.h"
#include "elf/types.h"

/* `function` is the link address of its start. Returns NULL if the convention is not known. */
const struct convention *object_convention(struct object *object, uint64_t function);
