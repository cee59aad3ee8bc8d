/*
 * Many kernels run a probed call without pushing its return address on the shadow stack, and the
 * return then kills the process. Nothing tells those kernels from the mended ones.
 */
#pragma once

#include "backend/uprobe/kernel.h"

/*
 * If the process has a shadow stack, refuses the calls that are not armed yet. Fails if it is a
 * newcomer, and would get one that is armed already.
 */
int shadow_stacks_check(struct kernel *kernel, const struct followed *process, pid_t tid,
			struct error *err);
