/* The two backends whose work the kernel does. */
#pragma once

#include "backend/backend.h"

extern const struct backend tracefs_backend;
extern const struct backend perf_backend;

/* The functions below serve `auto`, which runs tracefs beside the monitor. */

/* Starts tracefs with the probes and no target. After a failure the session has no kernel. */
int tracefs_start_beside_monitor(struct session *session, struct error *err);

/* Attaches a process and its children to come, and lists the children that it leaves out. */
int kernel_attach_alone(struct session *session, pid_t pid, const char *reason,
			struct pids *children, struct error *err);

/* Both functions return false for a session without a kernel backend. */
bool kernel_follows(const struct session *session, pid_t pid);
bool kernel_has_targets(const struct session *session);
