/* The syntax of operands that arm64 and 32-bit Arm share. */
#pragma once

#include "arch/dialect.h"

void parse_bracket_operand(struct lexer *lexer, struct place *place);
