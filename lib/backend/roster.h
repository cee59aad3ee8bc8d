/* Which backend each target has, for the host to ask. */
#pragma once

#include <sdtrace.h>

#include "base/map.h"
#include "base/vec.h"

/* All zeroes is an empty one. */
struct roster {
	VEC(struct sdtrace_target *) targets;
	struct map by_pid;
	size_t counts[SDTRACE_BACKEND_JUMP + 1];
	enum sdtrace_backend *most_used; /* is kept up to date, if set */
};

/* Adds the process, or changes its backend. `reason` has to outlive the roster, or be NULL. */
MUST_CHECK bool roster_set(struct roster *roster, pid_t pid, enum sdtrace_backend backend,
			   const char *reason);

static inline const struct sdtrace_target *roster_find(const struct roster *roster, pid_t pid)
{
	return map_get(&roster->by_pid, (uint64_t)pid);
}

void roster_free(struct roster *roster);
