/* IFUNC resolvers, the one kind of a file's code that the loader runs before its constructors. */
#pragma once

#include "elf/object.h"

/* Whether the file has any. True if that is not known. */
bool object_has_resolvers(struct object *object);
