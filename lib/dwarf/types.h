/* Declaring a variable from its type in DWARF. */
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

uint64_t array_element_count(Dwarf_Die *array);

/* Returns the size of a type that has been peeled, or 0 if DWARF does not tell it. */
uint64_t type_byte_size(Dwarf_Die *type);

/* Returns the distance of a member from the start of its struct. */
uint64_t member_byte_offset(Dwarf_Die *member);

/* Starts a variable with the name and type that `die` declares. False if it has no type. */
bool variable_declare(Dwarf_Die *die, struct variable *out);

/* The same, but false also for a compound type. */
bool variable_declare_scalar(Dwarf_Die *die, struct variable *out);

/* Completes a declared variable. */
void variable_set_place(struct variable *variable, const struct convention *convention,
			const struct argument_place *place);

static inline bool variable_uses_caller(const struct variable *variable)
{
	return variable->storage.kind == STORAGE_DESCRIBED &&
	       variable->storage.described.uses_caller;
}

/* Returns the registers that the variable's location in DWARF uses; see register_bit(). */
static inline uint64_t variable_registers(const struct variable *variable)
{
	return variable->storage.kind == STORAGE_DESCRIBED ? variable->storage.described.registers
							   : 0;
}
