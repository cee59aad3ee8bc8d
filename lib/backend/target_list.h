/* Which backend each target has, for the host to ask. */
#pragma once

#include <sdtrace.h>

#include "base/map.h"
#include "base/vec.h"

/* All zeroes is an empty one. */
struct target_list {
	VEC(struct sdtrace_target *) targets;
	struct map by_pid;
	size_t counts[SDTRACE_BACKEND_JUMP + 1];
	enum sdtrace_backend *most_used; /* if set, it is kept up to date */
};

/* Adds the process, or changes its backend. `reason` has to outlive the list, or be NULL. */
MUST_CHECK bool target_list_set(struct target_list *list, pid_t pid, enum sdtrace_backend backend,
				const char *reason);

static inline const struct sdtrace_target *target_list_find(const struct target_list *list,
							    pid_t pid)
{
	return map_get(&list->by_pid, (uint64_t)pid);
}

void target_list_free(struct target_list *list);
