/* The operations of DWARF that compute, load and give types. */
#pragma once

#include "dwarf/machine.h"

/* Gives an item the type that the operation names. */
bool take_type(const struct machine *machine, const Dwarf_Op *op, struct item *item);

/* Either keeps the bits, so a conversion is only possible between integers. */
bool run_retype(struct machine *machine, const Dwarf_Op *op, bool keeps_number);

bool type_top(struct machine *machine, const Dwarf_Op *op);
bool push_typed_constant(struct machine *machine, const Dwarf_Op *op);
bool run_load(struct machine *machine, uint64_t size);
bool run_add(struct machine *machine, uint64_t amount);
bool run_unary(struct machine *machine, uint8_t atom);

/* False also for an operation that is none of those with two operands. */
bool run_binary(struct machine *machine, const Dwarf_Op *op);
