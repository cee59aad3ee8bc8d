/* Call frame information: the rules of .eh_frame and .debug_frame, as libdw works them out. */
#pragma once

#include "dwarf/internal.h"

/* Returns the rules at an instruction, or NULL if no table covers it. The caller frees them. */
Dwarf_Frame *cfi_frame_at(struct object *object, uint64_t link_address);

void cfi_free(struct cfi *cfi);
