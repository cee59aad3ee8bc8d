/* A hit that the monitor records itself, for a thread that is stopped at the site. */
#pragma once

#include "monitor/thread.h"

/* False if the thread has to wait for room in its ring, and try again. */
bool hit_record(struct thread *thread, const struct spot *spot);

/* Keeps the thread stopped for a moment, and then lets it come to the site again. */
void hit_postpone(struct thread *thread);
