/* The two backends whose work the kernel does. */
#pragma once

#include "backend/backend.h"

extern const struct backend tracefs_backend;
extern const struct backend perf_backend;

/* Starts tracefs if `auto` should take it. If not, returns 1 and leaves all as it was. */
int tracefs_start_if_suitable(struct session *session, struct error *err);
