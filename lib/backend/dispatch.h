/* Choosing a session's backend, and giving it targets. Only this module knows all the backends. */
#pragma once

#include "backend/backend.h"

/* NULL for `auto`. */
const struct backend *backend_of(enum sdtrace_backend kind);

/* Sets the session's backend, and starts it. */
int backend_start(struct session *session, struct error *err);

/* These two add a target after the start. The command is the one that has just been launched. */
int backend_attach(struct session *session, const struct target *target, struct error *err);
int backend_release_command(struct session *session, struct error *err);
