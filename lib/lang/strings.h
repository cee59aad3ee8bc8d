/* Values as text: by their type, and through str() and buf(). */
#pragma once

#include "lang/value.h"

/* Whether a field shows the value as text. */
bool value_is_text(struct lowering *lowering, const struct value *value);

/* That text. Of a value from the call's entry, it is the text as it was then. */
ir_ref value_text(struct lowering *lowering, const struct value *value);

/* These two read at the hit. `length` may be NULL. */
struct value string_at(struct lowering *lowering, const struct value *value,
		       const struct value *length);
struct value bytes_at(struct lowering *lowering, const struct value *value,
		      const struct value *length);
