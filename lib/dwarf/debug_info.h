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

#define debug_each_unit(unit_, object) \
	for (struct unit *unit_ = NULL; ((unit_) = unit_next(object, unit_));)
