/*
 * Deciding which of a module's patch points become jumps, and which breakpoints. A jump is tried
 * first, over the patch region that analysis/patch_region.h chooses.
 */
#pragma once

#include "monitor/ptrace/inject.h"

/*
 * Adds the module's patch points, patches and semaphores to space->armed, and their code to the
 * arena, and tells the host how each site fares. Nothing is written to the module yet.
 *
 * With `only`, the module is armed already, except in those sorted ranges of runtime addresses.
 *
 * Returns false if the plan has to be made again. That happens when a branch back to an entry is
 * refused, which takes the entry with it.
 */
bool planner_plan_module(struct address_space *space, struct module *module,
			 const struct code_ranges *only, struct injection *injection);
