/* Output for people: under each file, one row for each marker, or with -v each of its sites. */
#pragma once

#include "sdt-list/listing.h"

/* Prints every marker of listing->file. */
void print_marker_table(struct listing *listing);
