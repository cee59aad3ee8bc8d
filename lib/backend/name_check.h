/*
 * Before a probe is armed, the variables that it names are looked up in the files that the targets
 * map. A name that none of its sites has is a mistake, which no hit would put right.
 */
#pragma once

#include "backend/backend.h"

/* Checks a probe that is added to a running tracer. */
int name_check_probe(struct session *session, const struct probe_spec *probe, struct error *err);

/*
 * Checks all probes at the start. If a command's own file does not settle the matter, this sets the
 * session's `names_await_libraries` in place of failing.
 */
int name_check_begin(struct session *session, struct error *err);

/* The backend calls this while the commands are stopped with their libraries mapped. */
int name_check_finish(struct session *session, struct error *err);
