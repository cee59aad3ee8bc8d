/* Finding the instruction at which a call has really begun. */
#pragma once

#include "analysis/function_scan.h"

/* Sets the function's `entry`, and the scan's `more_stack`. */
void entry_find(struct function_scan *scan);
