/* The operands that have no parts: numbers, quotes, registers, $ values and names. */
#pragma once

#include "lang/tree.h"

struct syntax *parse_operand(struct parser *parser);

/* The length of the word at `name`, which "::" may qualify, or begin. */
size_t qualified_length(const char *name);

/* Whether "$" and this name is a value, as $tid is. */
bool is_context_name(const char *name);
