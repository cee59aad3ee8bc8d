/* The two kinds of file that hold split DWARF: a .dwo for each unit, or one .dwp for all. */
#pragma once

#include "dwarf/section_image.h"

/*
 * Both functions make an ELF image with what libdw needs of a unit, and return 0, -ENOMEM or
 * -EBADMSG.
 */
int dwo_extract(const struct object *file, struct bytes *image);

/* Also returns -ENOENT, if the package has no unit with that ID. */
int dwp_extract(const struct object *package, uint64_t id, struct bytes *image);
