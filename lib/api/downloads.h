/* The host fetches debug files before any target is stopped; the monitor finds them in a cache. */
#pragma once

#include "api/tracer.h"

/* For one process, or with 0 for every target; for one probe, or with NULL for all. */
void downloads_fetch(const struct sdtrace *tracer, pid_t pid, const struct sdtrace_probe *probe);
