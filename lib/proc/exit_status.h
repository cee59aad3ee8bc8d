/* How a process ended, for somebody who is not its tracer and may not be its parent. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* `pidfd` may be -1. Sets *status as waitpid() would, if the kernel still knows it. Reaps nothing.
 */
bool process_has_ended(pid_t pid, int pidfd, int *status);
