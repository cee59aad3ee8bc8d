/* The sites that the monitor arms for itself. */
#pragma once

#include "monitor/thread.h"

/* The thread is stopped at a site, which may be a hook. */
void hooks_on_hit(struct thread *thread, const struct spot *spot);
