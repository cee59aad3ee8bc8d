/* Changing a space's code and semaphores. All its threads are stopped. */
#pragma once

#include "monitor/process/address_space.h"

/* Arms the modules that are new; with `rebuild`, takes everything out first and arms them all. */
void arm(struct address_space *space, bool rebuild);

/* Puts back the code in a range that no thread is in. Those need not be stopped. */
void arm_restore(const struct address_space *space, struct code_range range);

/* Leaves only the arena, inert. */
void disarm(struct address_space *space);
