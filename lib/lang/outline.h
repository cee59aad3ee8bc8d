/* The parts of a probe text as it is written, for hosts that compare probes or derive new ones. */
#pragma once

#include "sdtrace.h"

/* One allocation, which the caller frees. NULL if memory ran out. */
struct sdtrace_outline *outline_of_text(const char *text);
