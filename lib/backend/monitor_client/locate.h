/* Finding the monitor's program: never through PATH or the working directory. */
#pragma once

#include <limits.h>

#include "base/error.h"

/* `given` is the host's choice, or NULL. -ENOPKG if there is none. */
int locate_monitor(const char *given, char path[PATH_MAX], struct error *err);
