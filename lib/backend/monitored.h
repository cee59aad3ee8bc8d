/* The two backends whose work the monitor does. */
#pragma once

#include "backend/backend.h"

extern const struct backend ptrace_backend;
extern const struct backend jump_backend;

/* Has the monitor attach. */
int monitored_attach(struct session *session, const struct target *target, struct error *err);
