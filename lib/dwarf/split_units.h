/* Joining the two halves of a unit whose entries are in a .dwo or .dwp file. */
#pragma once

#include "dwarf/internal.h"

/* Returns the name of the .dwo file, or NULL unless the entry is the root of a skeleton unit. */
const char *skeleton_dwo_name(Dwarf_Die *die);

/* Makes the unit's `die` that of its split half, or else sets `missing`. */
void split_unit_join(struct object *object, struct unit *unit);

void stand_in_free(struct stand_in *stand_in);
