/*
 * The default backend, which chooses for each target separately. The monitor is asked first, and
 * gives a process jumps. It hands over the processes that ptrace cannot reach, and those in a
 * sandbox that rules out jumps. For them a `tracefs` backend is started beside the monitor, and
 * from then on each operation goes to both.
 */
#pragma once

#include "backend/backend.h"

extern const struct backend auto_backend;
