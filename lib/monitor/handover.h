/* The monitor's part in `auto`: telling the host which processes it keeps, and which it does not.
 */
#pragma once

#include "monitor/process/address_space.h"

void handover_report(struct monitor *monitor, pid_t pid, enum fate fate, bool descendants,
		     const char *reason);

/*
 * With all threads stopped, before a program is first armed: reports whether it can have jumps.
 * Returns true if it cannot, and kernel uprobes would see all that breakpoints do.
 */
bool handover_decide(struct address_space *space);
