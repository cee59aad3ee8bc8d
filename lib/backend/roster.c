#include "backend/roster.h"

#include <stdlib.h>

/* Of two that have as many targets, the one that `auto` prefers. */
static enum sdtrace_backend find_most_used(const struct roster *roster)
{
	static const enum sdtrace_backend order[] = {SDTRACE_BACKEND_JUMP, SDTRACE_BACKEND_TRACEFS,
						     SDTRACE_BACKEND_PERF, SDTRACE_BACKEND_PTRACE};
	enum sdtrace_backend best = order[0];

	for (size_t i = 1; i < ARRAY_SIZE(order); i++)
		if (roster->counts[order[i]] > roster->counts[best])
			best = order[i];
	return best;
}

bool roster_set(struct roster *roster, pid_t pid, enum sdtrace_backend backend, const char *reason)
{
	struct sdtrace_target *target = map_get(&roster->by_pid, (uint64_t)pid);

	if (target) {
		roster->counts[target->backend]--;
	} else {
		target = vec_reserve(&roster->targets, 1) ? malloc(sizeof(*target)) : NULL;
		if (!target || !map_put(&roster->by_pid, (uint64_t)pid, target)) {
			free(target);
			return false;
		}
		roster->targets.items[roster->targets.count++] = target;
	}
	*target = (struct sdtrace_target){pid, backend, reason};
	roster->counts[backend]++;
	if (roster->most_used)
		*roster->most_used = find_most_used(roster);
	return true;
}

void roster_free(struct roster *roster)
{
	map_free_values(&roster->by_pid);
	vec_free(&roster->targets);
}
