/* Closing an object. This lives in lib/dwarf, the topmost folder that keeps data in an object. */
#pragma once

#include "elf/types.h"

/* Frees the object with all that has been read from it. NULL does nothing. */
void object_close(struct object *object);
