/* Giving an address space its rings, and taking them away. */
#pragma once

#include "monitor/ptrace/inject.h"

/* Maps rings into the target, as trampolines need. If it cannot, limits.no_jumps says why. */
void rings_share(struct address_space *space, struct injection *injection);

/* Makes sure that there are rings, if only for breakpoints, and that the host reads them. */
int rings_publish(struct address_space *space, struct error *err);

/*
 * For a call that locks or limits the address space, all of which counts then. Rings that have
 * grown there are traded for small ones.
 */
void rings_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit);

/* Has the target unmap them. */
void rings_unshare(struct address_space *space, struct injection *injection);

/* Frees the monitor's side, and tells the host that nothing more will be written. */
void rings_close(struct address_space *space);
