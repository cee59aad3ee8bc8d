/* The cycle counter that trampolines stamp their records with. */
#pragma once

#include "base/util.h"

/* Whether the counter runs at one rate, in step on all CPUs. */
bool counter_is_usable(void);

uint64_t counter_read(void);
