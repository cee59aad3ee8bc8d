#include "backend/target_list.h"

#include <stdlib.h>

/* Of two backends with as many targets, this takes the one that `auto` prefers. */
static enum sdtrace_backend find_most_used(const struct target_list *list)
{
	static const enum sdtrace_backend order[] = {SDTRACE_BACKEND_JUMP, SDTRACE_BACKEND_TRACEFS,
						     SDTRACE_BACKEND_PERF, SDTRACE_BACKEND_PTRACE};
	enum sdtrace_backend best = order[0];

	for (size_t i = 1; i < ARRAY_SIZE(order); i++)
		if (list->counts[order[i]] > list->counts[best])
			best = order[i];
	return best;
}

bool target_list_set(struct target_list *list, pid_t pid, enum sdtrace_backend backend,
		     const char *reason)
{
	struct sdtrace_target *target = map_get(&list->by_pid, (uint64_t)pid);

	if (target) {
		list->counts[target->backend]--;
	} else {
		target = vec_reserve(&list->targets, 1) ? malloc(sizeof(*target)) : NULL;
		if (!target || !map_put(&list->by_pid, (uint64_t)pid, target)) {
			free(target);
			return false;
		}
		list->targets.items[list->targets.count++] = target;
	}
	*target = (struct sdtrace_target){pid, backend, reason};
	list->counts[backend]++;
	if (list->most_used)
		*list->most_used = find_most_used(list);
	return true;
}

void target_list_free(struct target_list *list)
{
	map_free_values(&list->by_pid);
	vec_free(&list->targets);
}
