/* The calls of a function that DWARF describes, and what they pass. */
#pragma once

#include "dwarf/internal.h"

#define CALL_SITES_MAX 64

struct call_site {
	uint64_t return_address; /* a link address */
	struct subprogram *caller;
	Dwarf_Die die;
};

struct call_sites {
	size_t count;
	struct call_site items[CALL_SITES_MAX];
	/* Why a return address does not tell which call the function was entered by; or NULL. */
	const char *problem;
};

/*
 * Gives the function's direct calls in its own file, for as long as the object lives. Never NULL.
 */
const struct call_sites *call_sites_of(struct object *object, struct subprogram *subprogram);

/*
 * What an entry value asks for: a register, or else a parameter that a clone is no longer passed.
 */
struct passed_value {
	uint16_t number;
	const void *parameter; /* the `addr` of its abstract entry; or NULL */
};

/* Finds the expression that gives the value in the caller's frame. */
bool call_site_value(const struct call_site *site, struct passed_value wanted,
		     Dwarf_Attribute *out);
