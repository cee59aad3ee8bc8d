/* What a trampoline does for one probe. `number` is the probe's position in the request. */
#pragma once

#include "jit/builder.h"

/* Tries the filter, and marks the probe as dropped or as accepted if that is sure. */
void emit_filter(struct builder *b, unsigned int number);

void emit_record(struct builder *b, unsigned int number);

/* Lets go of the values that the call's entry has saved for this return. */
void emit_release(struct builder *b, unsigned int number);
