/* From the tree of an expression to its typed value at one site. */
#pragma once

#include "lang/value.h"

struct value lower_expression(struct lowering *lowering, const struct syntax *node);

/* A word that is 1 where the condition holds, and 0 where it does not. */
ir_ref lower_condition(struct lowering *lowering, const struct syntax *node);
