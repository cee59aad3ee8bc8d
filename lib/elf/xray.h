/* The sleds of XRay: places that its runtime overwrites when it is switched on. */
#pragma once

#include "elf/object.h"

/* Gives the sled at *position, which starts at 0, and steps on. False after the last. */
bool object_next_sled(const struct object *object, size_t *position, uint64_t *link_address);
