/* A dialect's name, and its registers by name or by DWARF number. */
#pragma once

#include "arch/operand.h"

struct named_register;

/* Returns "x86-64", "arm64" and so on. `dialect` may be NULL. */
const char *dialect_name(const struct dialect *dialect);

/* Gives a fetch of the register `name`, without "%", at its own width. False if there is none. */
bool dialect_register(const struct dialect *dialect, const char *name, struct fetch *out);

/* Whether a fetch can read the register of that DWARF number. */
bool dialect_has_register(const struct dialect *dialect, uint64_t number);

bool dialect_find_register(const struct dialect *dialect, const char *name, size_t length,
			   struct named_register *out);

/* Returns a fetch of the low `size` bytes of a register, extended to 64 bits. */
struct fetch fetch_named_register(struct named_register reg, size_t size, bool is_signed);
