/* Changing a space's code and semaphores. All its threads are stopped. */
#pragma once

#include "monitor/space.h"

/* Arms the modules that are new; with `rebuild`, takes everything out first and arms them all. */
void arm(struct space *space, bool rebuild);

/* Leaves only the arena, inert. */
void disarm(struct space *space);
