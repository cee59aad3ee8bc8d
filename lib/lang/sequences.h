/* Strings, slices, vectors and smart pointers: where what they hold is. */
#pragma once

#include "dwarf/type_sequences.h"
#include "lang/value.h"

struct sequence_value {
	struct sequence sequence;
	struct value holder;
};

/* Whether the value is a sequence itself. */
bool value_is_sequence(struct lowering *lowering, const struct value *value,
		       struct sequence_value *out);

/* Whether it is one, or points to one. */
bool value_leads_to_sequence(struct lowering *lowering, const struct value *value,
			     struct sequence_value *out);

/* Makes a plain pointer of a smart one, and leaves other values alone. */
struct value unwrapped(struct lowering *lowering, struct value value);

/* The address of the first element, and their number. */
ir_ref sequence_start(struct lowering *lowering, const struct sequence_value *value);
ir_ref sequence_length(struct lowering *lowering, const struct sequence_value *value);
