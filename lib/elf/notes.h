/* Walking a file's ELF notes: through its sections, or its segments if it has none. */
#pragma once

#include "base/cursor.h"
#include "elf/types.h"

struct raw_note {
	uint32_t type;
	struct cursor description;
};

/* Where a walk over the notes of a file has got to. All zeroes is the start. */
struct note_walk {
	size_t next_area;
	struct cursor area;
	size_t alignment;
	bool holds_markers; /* the area is .note.stapsdt */
	bool damaged;	    /* markers may have been missed */
};

/* Steps to the next note of that owner. Returns false after the last. */
bool raw_note_next(const struct object *object, struct note_walk *walk, const char *owner,
		   struct raw_note *out);

/* The cursor is empty if the file has no build ID. */
struct cursor object_build_id(const struct object *object);

/*
 * Returns the first bytes of the file, as far as they tell builds apart: its headers and its build
 * ID.
 */
const uint8_t *object_signature(const struct object *object, size_t *size);
