/* The syntax of operands that x86-64 and i386 share. */
#pragma once

#include "arch/dialect.h"

/*
 * `thread_segment` is the prefix of thread-local addresses, and `program_counter` a DWARF number.
 */
void parse_att_operand(struct lexer *lexer, struct place *place, const char *thread_segment,
		       uint16_t program_counter);
