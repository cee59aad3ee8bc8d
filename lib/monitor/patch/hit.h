/* A hit that the monitor records itself, for a thread that is stopped at the site. */
#pragma once

#include "monitor/process/address_space.h"

/* False if the thread has to get room in a ring first, or a site at its return address, and try
 * again. */
bool hit_record(struct thread *thread, const struct patch_point *point);

/*
 * After that has failed: has the thread map a ring, or keeps it stopped for a moment, and then lets
 * it come to the site again. It gets no signal.
 */
void hit_postpone(struct thread *thread);
