/*
 * A page of a mapped file stays resident once it is read, and a scan reads them all. These let
 * pages go, to be read again if need be. All pointers into the object stay good.
 */
#pragma once

#include "elf/types.h"

void object_release_pages(const struct object *object);

/* The bytes lie in the object's image. */
void object_release_bytes(const struct object *object, const uint8_t *bytes, size_t size);
