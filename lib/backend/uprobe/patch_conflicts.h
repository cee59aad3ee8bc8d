/* Sites at which the kernel's breakpoint would break one particular process. */
#pragma once

#include "backend/uprobe/process_tracker.h"
#include "backend/uprobe/uprobe_set.h"
#include "proc/maps.h"

/*
 * Refuses the uprobes that are not armed yet and would break this process. Fails if an armed one
 * would, and the process is not traced yet. `tid` is a live thread of it.
 */
int patch_conflicts_check(struct uprobe_set *uprobes, const struct tracked_process *process,
			  pid_t tid, const struct maps *maps, struct error *err);
