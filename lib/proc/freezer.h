/* Whether a process is in a frozen control group, as that of a paused container is. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * This is about cgroup v2, whose frozen threads still stop for a tracer, and then never run when it
 * resumes them. Under v1 they do not stop at all.
 */
bool process_is_frozen(pid_t tid);
