/* Walking and reading DWARF's debugging information entries (DIEs), which may be damaged. */
#pragma once

#include "dwarf/internal.h"

#define die_each_child(child, parent)                                                          \
	for (Dwarf_Die child, *more_##child = die_first_child(parent, &(child)); more_##child; \
	     more_##child = die_next_sibling(&(child)))

Dwarf_Die *die_first_child(Dwarf_Die *parent, Dwarf_Die *out);
Dwarf_Die *die_next_sibling(Dwarf_Die *die);

/* Finds the child of `parent` that is the entry at `offset`, or has it as a descendant. */
bool die_child_towards(Dwarf_Die *parent, Dwarf_Off offset, Dwarf_Die *out);

/* Visits the descendants in order, but not those of a DIE for which `visit` returns false. */
void die_walk(Dwarf_Die *parent, bool (*visit)(void *context, Dwarf_Die *die), void *context);

/* Like die_walk(), but goes DIE_MAX_NESTING deep and passes the depth, which is 0 for a child. */
void die_walk_nested(Dwarf_Die *parent, bool (*visit)(void *context, Dwarf_Die *die, size_t depth),
		     void *context);

/* "outer::inner::name", allocated, for an entry that has a name. NULL if memory ran out. */
char *die_qualified_name(Dwarf_Die *die);

/* The next five read an attribute, and look through abstract origins and specifications for it. */
const char *die_linkage_name(Dwarf_Die *die);
bool die_expression(Dwarf_Die *die, unsigned int attribute, Dwarf_Attribute *out);
bool die_flag(Dwarf_Die *die, unsigned int attribute);
uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t otherwise);

/* Returns false for void. `out` may be `die`. */
bool die_type(Dwarf_Die *die, Dwarf_Die *out);

static inline struct type type_from_die(const Dwarf_Die *die)
{
	return (struct type){.entry = die->addr, .unit = die->cu};
}

static inline Dwarf_Die type_die(struct type type)
{
	return (Dwarf_Die){.addr = type.entry, .cu = type.unit};
}

/*
 * Returns the abstract entry of which an inlined copy, a clone or one of their variables is an
 * instance; or else the entry itself.
 */
Dwarf_Die die_origin(Dwarf_Die *die);

/* Like die_origin(), and goes on from a definition to its declaration. */
Dwarf_Die die_declaration(Dwarf_Die *die);

/* Returns the DW_LANG_* of the entry's source, which link-time optimisation hides from `unit`. */
int die_language(Dwarf_Die *die, struct unit *unit);
bool language_is_c(int language);
bool language_is_cxx(int language);

/* Whether the entry's location is a list of ranges, and not one expression for all of them. */
bool location_is_list(Dwarf_Die *die);
