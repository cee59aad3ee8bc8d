/* The two kinds of file that hold split DWARF: a .dwo for each unit, or one .dwp for all. */
#pragma once

#include "dwarf/section_image.h"

/* Each makes an ELF image with what libdw needs of a unit. Returns 0, -ENOMEM or -EBADMSG. */
int dwo_extract(const struct object *file, struct bytes *image);

/* This one also returns -ENOENT, if the package has no unit with that ID. */
int dwp_extract(const struct object *package, uint64_t id, struct bytes *image);
