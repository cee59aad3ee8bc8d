/* Output for people, with --functions: under each file, a row or a paragraph for each function. */
#pragma once

#include "sdt-list/listing.h"

/* Prints every function of listing->file. */
void print_function_table(struct listing *listing);
