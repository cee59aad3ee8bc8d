/*
 * A section that is compressed with zlib, and is unpacked only in the parts that are asked for. Its
 * contents lie in one reserved range of memory, which reads as zeroes anywhere else.
 *
 * A zlib stream can only be read from its start. So the first pass saves the decoder's state at
 * intervals, and a later read starts from the nearest of those.
 */
#pragma once

#include "elf/internal.h"

struct packed_section;

/* NULL unless the section is compressed in that way, or if memory ran out. `header` may be NULL. */
struct packed_section *packed_section_open(const struct object *object, const GElf_Shdr *header);

/* Accepts NULL. */
void packed_section_free(struct packed_section *section);

struct cursor packed_section_contents(const struct packed_section *section);

/* Unpacks a part for good. The part is cut to fit the section. False if the stream is damaged. */
bool packed_section_keep(struct packed_section *section, uint64_t offset, uint64_t size);

/* Unpacks a part until the next part is borrowed. Borrowing 0 bytes only gives back the last. */
bool packed_section_borrow(struct packed_section *section, uint64_t offset, uint64_t size);
