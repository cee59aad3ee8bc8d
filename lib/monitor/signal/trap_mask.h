/*
 * Keeping SIGTRAP unblocked under the rescue handler. A trap that meets a blocked SIGTRAP is fatal
 * without a tracer, whatever the handler, and many threads block every signal.
 *
 * So where a thread blocks SIGTRAP, the kernel's mask has MASK_STAND_IN in its place, and the
 * monitor notes which of the two the program has blocked. The stand-in goes wherever the kernel
 * takes a mask: into a signal frame and back, to a new thread, and through a fork. It also tells a
 * hook on rt_sigprocmask() that the call needs the monitor, which gives the program its own mask.
 */
#pragma once

#include "monitor/process/address_space.h"

/* These two are thread_get_mask() and thread_set_mask() for the mask as the program knows it. */
bool trap_mask_get(const struct thread *thread, uint64_t *mask);
void trap_mask_set(struct thread *thread, uint64_t mask);

/* Puts the stand-in in place, if the thread has SIGTRAP blocked and the rescue handler. */
void trap_mask_hide(struct thread *thread);

/* Gives the kernel the program's own mask. Returns whether it had another. */
bool trap_mask_reveal(struct thread *thread);

/* Does so in all threads, when the handler goes or the program has made an exec. */
void trap_mask_reveal_all(struct address_space *space);

/* Does so for a thread whose monitor has died, and has taken its notes along. */
void trap_mask_recover(struct thread *thread);

void trap_mask_inherit(const struct thread *parent, struct thread *child);
