/*
 * Compressed DWARF that is unpacked unit by unit. libdw would unpack every section when it opens a
 * file, so it gets an image in which the largest ones are reserved but empty. Whoever lets libdw
 * read a part of them has to ask for it here first.
 *
 * All functions accept NULL, which stands for DWARF that libdw has opened by itself.
 */
#pragma once

#include "dwarf/internal.h"

struct lazy_sections;

/* NULL unless .debug_info is compressed with zlib, or if memory ran out. */
struct lazy_sections *lazy_sections_open(const struct object *source);
void lazy_sections_free(struct lazy_sections *sections);

/* The file to give to libdw. `sections` must not be NULL. */
Elf *lazy_sections_elf(const struct lazy_sections *sections);

/* Unpacks the unit that starts at an offset, until the next is borrowed. False after damage. */
bool lazy_sections_borrow_unit(struct lazy_sections *sections, uint64_t offset);
void lazy_sections_give_back(struct lazy_sections *sections);

/* These unpack for good: a unit, a line table, and the location list that an attribute names. */
void lazy_sections_keep_unit(struct lazy_sections *sections, uint64_t offset);
void lazy_sections_keep_lines(struct lazy_sections *sections, uint64_t offset);
void lazy_sections_keep_locations(struct lazy_sections *sections, Dwarf_Attribute *attribute);

/* Whether the memory is part of a unit, and so may read as zeroes once that is given back. */
bool lazy_sections_lend(const struct lazy_sections *sections, const void *memory);
