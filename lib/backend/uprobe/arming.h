/* Making events of uprobes, and keeping each open for as long as its probe is wanted. */
#pragma once

#include "backend/uprobe/kernel.h"
#include "proc/status.h"

bool probe_is_wanted(const struct kernel *kernel, const struct kernel_probe *probe);

/* Brings the kernel in line with the probes. Follow it with taps_begin() or taps_undo(). */
int arming_update(struct kernel *kernel, struct error *err);

/* Opens the events that are open for these new processes too. */
int arming_extend(struct kernel *kernel, const struct pids *roots, struct error *err);

/* Closes and removes every event. */
void arming_stop(struct kernel *kernel);

/* Has the kernel really arm a uprobe, on a page of the host's own that never runs. */
int arming_try(struct kernel *kernel, bool long_nop, struct error *err);

void event_release(struct event *event);
