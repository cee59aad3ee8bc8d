/* Changing the code and the semaphores of an address space, while its world is stopped. */
#pragma once

#include "monitor/process/address_space.h"

/* Arms the modules that are new. With `rebuild`, it takes everything out and arms them all. */
void arm(struct address_space *space, bool rebuild);

/* Puts back the code in a range that no thread is in. For this the threads need not be stopped. */
void arm_restore(const struct address_space *space, struct code_range range);

/* Takes everything out, and leaves only the arena, inert. */
void disarm(struct address_space *space);
