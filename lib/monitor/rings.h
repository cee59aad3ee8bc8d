/* Giving a space its rings, and keeping the table by which its threads find them. */
#pragma once

#include "monitor/inject.h"
#include "monitor/thread.h"

void rings_init(struct monitor *monitor);

/*
 * Maps rings into the target, as captures need. If that cannot be done, the space's `no_jumps` says
 * why.
 */
void rings_share(struct space *space, struct injection *injection);

/* Makes sure that there are rings, if only for breakpoints, and that the host reads them. */
int rings_publish(struct space *space, struct error *err);

void rings_unshare(struct space *space, struct injection *injection);
void rings_close(struct space *space);

/* Enters a thread. If it is stopped, this also notes its thread pointer as it now is. */
void rings_update_thread(struct thread *thread);
void rings_remove_thread(struct thread *thread);

/* NULL if it has none. */
struct region_thread *rings_entry(const struct thread *thread);
