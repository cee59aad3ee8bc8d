/* How a process ended, for somebody who is not its tracer and may not be its parent. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/*
 * Whether the process has ended. If so, and the kernel still knows how, sets *status as waitpid()
 * would. It reaps nothing. `pidfd` may be -1.
 */
bool process_has_ended(pid_t pid, int pidfd, int *status);
