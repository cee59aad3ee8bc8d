/* Where a variable is at one point of a function, and whether DWARF can be believed there. */
#pragma once

#include "dwarf/bits.h"
#include "dwarf/internal.h"

/* Declares a variable and completes it from its location. */
void variable_locate(const struct location_query *query, Dwarf_Die *die, struct variable *out);

/* Refuses a variable that only its function's callers can give, since finding them takes time. */
void variable_forgo_callers(struct variable *variable);

/* Finds the form of the place of a variable's first byte. `out` has no value. */
bool location_find(const struct location_query *query, Dwarf_Die *die, struct location *out);

/* Returns the link address at which a variable's list of locations starts, or 0. */
uint64_t location_list_start(struct object *object, Dwarf_Die *die);

/* These two do the work of variable_read() and variable_address(). */
ir_ref location_read(const struct location_query *query, Dwarf_Die *die, struct ir *ir,
		     struct bit_range bits);
ir_ref location_address(const struct location_query *query, Dwarf_Die *die, struct ir *ir);
