/* Parsing the operands of stapsdt notes, "[-]SIZE[f]@PLACE", with blanks between them. */
#pragma once

#include "arch/operand.h"

/* Cuts the next operand out of a note's argument text, and steps past it. False at the end. */
bool operand_next(const char **text, const char **start, size_t *length);

/* Never fails: an operand that makes no sense is unreadable. `dialect` may be NULL. */
void operand_parse(const struct dialect *dialect, const char *text, size_t length,
		   const struct symbol_source *symbols, struct operand *out);
