/*
 * Whether a seccomp filter that we cannot read is the program's own. One that was there at the
 * exec, as a container's or a service manager's is, has allowed all that the program has done
 * since. Of the program's own filter nothing is known: it may have been the last thing that the
 * program did.
 */
#pragma once

#include "monitor/process/address_space.h"
#include "proc/status.h"

/* `status` is that of one of the threads. In doubt, the answer is yes. */
bool filter_may_be_own(const struct address_space *space, const struct status *status);
