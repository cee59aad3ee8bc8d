/* Where a C library keeps errno, as the code of its __errno_location() shows. */
#pragma once

#include "base/util.h"

/* errno lies at a distance from the thread pointer. */
struct errno_location {
	uint64_t distance; /* if the linker knew it */
	uint64_t slot;	   /* or else the link address of the word that the loader writes it to */
};

/* False if the code does anything but work out such an address. */
bool errno_location_decode(const uint8_t *code, size_t size, uint64_t link_address,
			   struct errno_location *out);
