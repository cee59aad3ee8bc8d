/* The part of a trampoline that drops unwanted hits before it touches the ring or the clock. */
#pragma once

#include "jit/builder.h"

/* `number` is the probe's position in the request. */
void emit_filter(struct builder *b, const struct trampoline_probe *probe, unsigned int number);
