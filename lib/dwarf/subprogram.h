/* The functions that DWARF describes: finding one by address, and what its entry says. */
#pragma once

#include "dwarf/internal.h"

struct parameter {
	Dwarf_Die declared;
	Dwarf_Die located; /* the same, or this copy's own entry for it */
	bool is_placed;	   /* the convention says where it goes */
	struct argument_place place;
	bool is_observed; /* the prologue shows where it came from */
	struct argument_place observed;
	size_t first_word; /* the N of its argN, if it has integer words */
};

struct parameters {
	struct parameter *items;
	size_t count;
	size_t capacity;
	bool is_variadic;
};

/* Returns the function that has code at an address, or NULL. It lives as long as the object. */
struct subprogram *subprogram_at(struct object *object, uint64_t link_address);

/*
 * Returns the function that starts at an address if its DWARF tells its parameters and its result,
 * and otherwise NULL.
 */
struct subprogram *subprogram_described(struct object *object, uint64_t link_address);

/* Whether the function was compiled with optimisation. False if in doubt. */
bool subprogram_is_optimised(struct subprogram *subprogram);

/* Whether the function's DWARF names a calling convention other than the platform's. */
bool subprogram_has_own_convention(struct subprogram *subprogram);

/*
 * Whether a register that is a parameter's only location holds the value from the first instruction
 * on. If not, the register is only a home that the code fills at some point.
 */
bool subprogram_tracks_variables(struct subprogram *subprogram);

/* Whether the compiler, seeing all of its callers, may have changed how the function is called. */
bool subprogram_may_be_changed(struct object *object, struct subprogram *subprogram);

/* Lists the function's parameters in the order of the source. False if memory ran out. */
bool parameters_collect(struct subprogram *subprogram, struct parameters *out);

/* Does the same for the results of a Go function. */
bool results_collect(struct subprogram *subprogram, struct parameters *out);
