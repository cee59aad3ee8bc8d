/* Closing an object. lib/dwarf is the last folder to keep data in one, so the whole job is here. */
#pragma once

#include "elf/types.h"

/* Frees the object with all that has been read from it. NULL does nothing. */
void object_close(struct object *object);
