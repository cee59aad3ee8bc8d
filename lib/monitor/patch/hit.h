/*
 * A hit that the monitor records itself: at a breakpoint, or for a trampoline that has faulted or
 * has rung the doorbell. The thread is stopped at the site.
 */
#pragma once

#include "monitor/process/address_space.h"

/*
 * Returns false if the thread has to try again, once it has room in a ring or there is a site at
 * its return address.
 */
bool hit_record(struct thread *thread, const struct patch_point *point);

/*
 * To be called when hit_record() has failed. The thread maps a ring, or stays stopped for a moment,
 * and then comes to the site again. It gets no signal.
 */
void hit_postpone(struct thread *thread);
