/* Turning a module's sites into jumps and breakpoints. */
#pragma once

#include "monitor/ptrace/inject.h"

/*
 * Adds the module's patch points, patches and semaphores to the space's lists, and their code to
 * its arena, and tells the host how each site fares. Nothing is written to the module yet.
 *
 * With `only`, the module is armed already, except in those sorted ranges of runtime addresses.
 * Returns false if an entry that it may have planned has been refused since, along with a branch
 * back to it; the plan must then be made again.
 */
bool planner_plan_module(struct address_space *space, struct module *module,
			 const struct code_ranges *only, struct injection *injection);
