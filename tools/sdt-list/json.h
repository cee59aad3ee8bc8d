/* JSON Lines: one object for each site, or for each function. */
#pragma once

#include "sdt-list/listing.h"

/* These print every site, or every function, of listing->file. */
void print_marker_json(struct listing *listing);
void print_function_json(struct listing *listing);
