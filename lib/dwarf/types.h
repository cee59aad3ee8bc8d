/* From the DWARF type of a variable to the type of a field. */
#pragma once

#include "dwarf/internal.h"

#define variable_refuse(variable, ...)                                                      \
	((void)snprintf((variable)->value.unreadable, sizeof((variable)->value.unreadable), \
			__VA_ARGS__))

static inline bool variable_is_readable(const struct variable *variable)
{
	return !variable->value.unreadable[0];
}

/* Strips typedefs and qualifiers. False for void. */
bool type_peel(Dwarf_Die *type);

/* Returns the length of one dimension of an array, or 0 if it is not a constant. */
uint64_t subrange_length(Dwarf_Die *range);

/* Starts a variable with the name and type that `die` declares. False if no field can hold it. */
bool variable_declare(Dwarf_Die *die, struct variable *out);

/*
 * These two functions complete a declared variable: from the low bytes of a value, or from an
 * address.
 */
void variable_set_value(struct variable *variable, struct fetch value);
void variable_set_address(struct variable *variable, struct fetch address);
