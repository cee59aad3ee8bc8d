/*
 * Opening a file's DWARF, and finding its units. Each function returns NULL where there is nothing
 * to find, and what it returns lives as long as the object.
 */
#pragma once

#include "dwarf/internal.h"

/* Returns the file that holds the object's DWARF: itself, or its debug file. */
struct object *debug_source(struct object *object);

struct debug_info *object_debug_info(struct object *object);

/* The file's DWARF must have been asked for. A foreign architecture has no decoder. */
struct decoder *debug_decoder(struct object *object);

/* Returns the unit that has code at an address. */
struct unit *unit_at(struct object *object, uint64_t link_address);

/* Returns the unit after `previous`, or the first for NULL. */
struct unit *unit_next(struct object *object, struct unit *previous);

/*
 * Visits each unit. Of compressed DWARF only that one is unpacked meanwhile, without its line
 * table. The visitor may note a unit's position and its entries, which are good again after
 * unit_keep() or unit_borrow(). It must ask for no other unit.
 */
typedef void unit_visitor(void *context, struct unit *unit, size_t position);
void debug_scan_units(struct object *object, unit_visitor *visit, void *context);

/* Makes the unit at a position readable: for good, or until the next is borrowed or scanned. */
struct unit *unit_keep(struct object *object, size_t position);
void unit_borrow(struct object *object, size_t position);

/* A string of a scanned or borrowed unit, made to live as long as the object. Accepts NULL. */
const char *debug_keep_string(struct object *object, const char *text);

/* To be called before libdw is asked for a location that may be a list. */
void debug_keep_locations(struct object *object, Dwarf_Attribute *attribute);

#define debug_each_unit(unit_, object) \
	for (struct unit *unit_ = NULL; ((unit_) = unit_next(object, unit_));)
