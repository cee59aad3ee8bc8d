/*
 * A page of a mapped file stays resident once it is read, and a scan reads them all. These let
 * pages go, to be read again if need be. All pointers into the object stay good.
 */
#pragma once

#include "elf/types.h"

void object_release_pages(const struct object *object);

/* For whoever goes through all functions or sites in turn, at each. It lets the code go now and
 * then. */
void object_move_on(struct object *object);

/* A part of an executable segment. Start with all zeroes. */
struct code_window {
	const struct segment *segment;
	const uint8_t *bytes;
	uint64_t link_address;
	size_t size;  /* up to the start of the next window */
	size_t reach; /* further, so that an instruction which starts in the window is whole */
};

/* Goes on to the next window of the file's code, and lets go of the last. False at the end. */
bool object_next_window(const struct object *object, struct code_window *window);

/* The bytes lie in the object's image. */
void object_release_bytes(const struct object *object, const uint8_t *bytes, size_t size);
