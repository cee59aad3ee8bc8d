/* Raising and lowering the semaphores of an address space, while its world is stopped. */
#pragma once

#include "monitor/process/address_space.h"

/* Raises those of armed.semaphores from this position on, and drops any that it cannot raise. */
void semaphores_raise(struct address_space *space, size_t first);

void semaphores_lower(const struct address_space *space);
