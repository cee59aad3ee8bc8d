/* The part of a trampoline that fetches fields and writes a record, as ir/payload.h lays it out. */
#pragma once

#include "jit/builder.h"

void emit_record(struct builder *b, const struct trampoline_probe *probe);
