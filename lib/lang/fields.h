/*
 * How a value becomes a field: a number, a text, or a small struct or array with all its members.
 */
#pragma once

#include "lang/value.h"

#define WHOLE_MAX_VALUES 16
#define WHOLE_MAX_DEPTH 4
#define FEW_LABELS 64

/* It may change the value so that the filter shares what the field has read. */
void add_field(struct lowering *lowering, const char *name, struct value *value);
