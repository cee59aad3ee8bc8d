/* The two kinds of file that hold split DWARF: a .dwo for each unit, or one .dwp for all. */
#pragma once

#include "elf/section_image.h"

/* Each gives an ELF file with what libdw needs of a unit. 0, -ENOMEM, or -EBADMSG. */
int dwo_extract(const struct object *file, struct bytes *image);

/* Also -ENOENT, if the package has no unit with that ID. */
int dwp_extract(const struct object *package, uint64_t id, struct bytes *image);
