/*
 * Deciding which of a module's patch points become jumps, and which breakpoints. A jump is tried
 * first, over the patch region that analysis/patch_region.h chooses.
 */
#pragma once

#include "monitor/ptrace/inject.h"

struct planner;

enum plan_progress {
	PLAN_DONE,
	PLAN_PAUSED,	   /* the deadline has passed */
	PLAN_NEEDS_THREAD, /* the next step has the target map memory, which takes an injection */
	PLAN_VOID, /* a branch back to an entry was refused, and the entry with it; plan again */
};

/*
 * A planner adds the module's patch points, patches and semaphores to space->armed, and their code
 * to the arena, and tells the host how each site fares. It writes nothing to the module.
 *
 * With `only`, the module is armed already, except in those sorted ranges of runtime addresses.
 *
 * Returns NULL if memory ran out, which ends the trace.
 */
struct planner *planner_new(struct address_space *space, struct module *module,
			    const struct code_ranges *only);

/*
 * Goes on with the plan until a CLOCK_MONOTONIC time, or to its end if that is 0. With no
 * `injection`, the target's threads may be running. The new patches have to be indexed before the
 * next call.
 */
enum plan_progress planner_run(struct planner *planner, struct injection *injection,
			       uint64_t deadline);

void planner_free(struct planner *planner);

/* Makes a whole plan at once, in a stopped world. Returns false if it is void. */
bool planner_plan_module(struct address_space *space, struct module *module,
			 const struct code_ranges *only, struct injection *injection);
