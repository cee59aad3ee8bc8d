/* Which mappings belong to a loaded ELF file, and how far from its link addresses it lies. */
#pragma once

#include "elf/types.h"
#include "proc/maps.h"

/* Whether the mapping could be a program's code after a move to huge pages. */
bool mapping_is_moved_code(const struct mapping *mapping);

/* Whether the mapping is a file's code, or a part of a file next to what may be its moved code. */
bool mapping_leads_to_code(const struct maps *maps, const struct mapping *mapping);

/*
 * Whether a mapping that leads to code belongs to a complete, private load of `object`, with every
 * segment in its place. If so, runtime address = link address + *load_bias.
 *
 * A loader clears the start of .bss, which shares a page with the file's data, just after it has
 * mapped that page, and maps cannot show this. The clearing is complete by the loader's next system
 * call.
 */
bool mapping_load_bias(const struct maps *maps, const struct mapping *mapping,
		       const struct object *object, uint64_t *load_bias);
