/* How busy the machine is at this moment. */
#pragma once

#include <stdbool.h>

/* Whether fewer threads can run, on the whole machine, than the caller has processors. */
bool load_leaves_a_processor(void);
