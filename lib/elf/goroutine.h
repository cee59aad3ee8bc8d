/* Where Go's runtime keeps the number of a goroutine. */
#pragma once

#include "elf/object.h"

/* Its offset in the goroutine's descriptor; 0 for a release whose layout is not known. */
uint32_t object_goroutine_id_offset(const struct object *object);
