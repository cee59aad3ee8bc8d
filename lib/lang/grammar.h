/* The parser of expressions, which fields and filters share. */
#pragma once

#include "lang/tree.h"

struct syntax *parse_expression(struct parser *parser);
