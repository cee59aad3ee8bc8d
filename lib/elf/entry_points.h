/* Every code address that a file's tables can send a thread to. */
#pragma once

#include "elf/types.h"

/*
 * Calls `visit` for each code address that the file's tables say may be entered from elsewhere:
 * symbols, starts of .eh_frame entries, exception landing pads, relocation targets and aligned
 * words of data that point into code. It may give too many, never too few: it fails instead.
 * Targets that only the code computes are in no such table: those of branches, of label addresses
 * in instructions, and of switch tables that hold offsets, as position-independent ones do.
 */
int object_each_entry_point(struct object *object,
			    void (*visit)(void *context, uint64_t link_address), void *context,
			    struct error *err);
