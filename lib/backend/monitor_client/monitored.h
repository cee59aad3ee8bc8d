/* The two backends whose work the monitor does. */
#pragma once

#include "backend/backend.h"

extern const struct backend ptrace_backend;
extern const struct backend jump_backend;

/* Gives a running monitor the mode and the probes. */
int monitored_begin(struct session *session, struct error *err);

/* Has the monitor attach. Without rules, it keeps every process that it can. */
int monitored_attach_by(struct session *session, const struct target *target,
			struct handover_rules rules, struct error *err);
int monitored_attach(struct session *session, const struct target *target, struct error *err);
