/*
 * Giving an address space its rings, and taking them away.
 *
 * Most descendants of a target never hit a probe, so theirs are delayed (beacon.h). Making rings
 * takes a descriptor, and the right to map it. So the delay ends at the first hit, and also before
 * the process gets a second thread, or restricts itself.
 */
#pragma once

#include "monitor/ptrace/inject.h"

/* Maps what trampolines need into the target. If it cannot, limits.no_jumps says why. */
void rings_share(struct address_space *space, struct injection *injection);

/* For a forked child, before it runs. This may stop the parent's world. */
void rings_inherit(struct address_space *parent, struct address_space *child);

/* Leads a child to the beacon that it has inherited. False if that takes a stop of its world. */
bool rings_delay_at_birth(struct address_space *child);

/* Returns true if the rings have been delayed. The world then stops, so that they can be made. */
bool rings_end_delay(struct address_space *space);

/* For a thread that a hook has stopped before this system call, or before none with -1. */
void rings_before_call(struct address_space *space, int64_t number);

/* Unless they are delayed, makes sure that the host reads rings, if only for breakpoints. */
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
