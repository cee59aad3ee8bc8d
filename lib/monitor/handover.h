/*
 * The monitor's part in the `auto` backend: telling the host which processes it keeps, and which it
 * hands over to kernel uprobes.
 */
#pragma once

#include "monitor/process/address_space.h"

void handover_report(struct monitor *monitor, pid_t pid, enum attach_outcome outcome,
		     bool descendants, const char *reason);

/*
 * Tells the host if a program cannot have jumps. It is called with the world stopped, before the
 * program is first armed. Returns true if the program should be let go, since kernel uprobes would
 * see all that breakpoints do.
 */
bool handover_decide(struct address_space *space);
