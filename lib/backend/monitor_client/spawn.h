/* Finding the monitor's program, never through PATH or the working directory, and running it. */
#pragma once

#include <limits.h>

#include "base/error.h"

/* `given` is the host's choice, or NULL. -ENOPKG if there is none. */
int monitor_locate(const char *given, char path[PATH_MAX], struct error *err);

/*
 * Runs the monitor as nobody's child. Returns the host's socket, with the handshake begun, or
 * -errno.
 */
int monitor_spawn(char *path, struct error *err);
