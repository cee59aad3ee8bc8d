/* Changing the code and the semaphores of an address space, while its world is stopped. */
#pragma once

#include "monitor/process/address_space.h"

/*
 * Arms the modules that are new. With `rebuild`, it takes everything out and arms them all.
 *
 * Returns false if that is too much for one stop. The address space then has a draft, and this has
 * to be called again in each stop that the draft asks for.
 */
bool arm(struct address_space *space, bool rebuild);

/* Takes everything out, and leaves only the arena, inert. */
void disarm(struct address_space *space);
