/* Finding the sections and program headers of a file, and reading them within its bounds. */
#pragma once

#include "elf/internal.h"

/* These two functions return the first header of that type or name, or NULL. */
const GElf_Phdr *object_program_header(const struct object *object, uint32_t type);
const GElf_Shdr *object_section(const struct object *object, const char *name);

/* The cursor has failed from the start if the file does not hold those bytes. */
struct cursor object_cursor(const struct object *object, uint64_t file_offset, uint64_t size);

/* Returns a cursor from a link address to the end of its segment. */
struct cursor object_cursor_at(const struct object *object, uint64_t link_address);

/*
 * Returns a table in this machine's byte order, for gelf_get*(). NULL if it is empty or out of
 * bounds.
 */
Elf_Data *object_table(const struct object *object, uint64_t file_offset, uint64_t size,
		       Elf_Type type);

/* Returns a section's data after decompressing it, or NULL if that fails. */
Elf_Data *object_unpack(const struct object *object, size_t section_index);

/* Returns the decompressed bytes of a section. The cursor has failed if `header` is NULL. */
struct cursor object_contents(const struct object *object, const GElf_Shdr *header);

/*
 * Entries of .eh_frame and of DWARF's sections start with their length. This steps over one and
 * returns its contents. *offset_size becomes 4, or 8 for the 64-bit format.
 */
struct cursor debug_take_entry(struct cursor *section, size_t *offset_size);

/* The string at `offset` in a string table, or NULL. */
static inline const char *table_string(struct cursor table, uint64_t offset)
{
	return offset < cursor_left(&table) && cursor_take(&table, (size_t)offset)
		       ? cursor_string(&table)
		       : NULL;
}
