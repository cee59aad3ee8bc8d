/*
 * Sites that a ptrace tracer has patched already. The kernel would write its breakpoint over that
 * patch, and then run the file's instruction and what is left of the patch.
 */
#pragma once

#include "backend/uprobe/process_tracker.h"
#include "proc/maps.h"

/*
 * Refuses the uprobes that are not armed yet and lie in such a patch of this process. Fails if an
 * armed one does, and the process is not traced yet. `tid` is a live thread of it.
 */
int rivals_check(struct kernel *kernel, const struct followed *process, pid_t tid,
		 const struct maps *maps, struct error *err);
