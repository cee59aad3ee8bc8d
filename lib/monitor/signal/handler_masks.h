/*
 * Keeping SIGTRAP unblocked in the program's other signal handlers, under the rescue handler. Many
 * programs, and all in Go, have their handlers block every signal, and a breakpoint in such a
 * handler would be fatal without a tracer.
 *
 * So each action whose mask has SIGTRAP is installed without it. handler_mask_hide() in
 * runtime/rescue.h marks the action in such a way that anyone can undo that: this monitor, the next
 * one, or a hook after its death. A hook on rt_sigaction() has the monitor follow each call that
 * sets or shows such an action.
 */
#pragma once

#include "monitor/process/address_space.h"

/* Hides or reveals the masks, as space->rescue says. The world is stopped. */
void handler_masks_follow(struct address_space *space);

/* Reveals those that a dead monitor has hidden. */
void handler_masks_recover(struct address_space *space);

/* For an rt_sigaction() that has succeeded. `set` and `old_address` may be null. */
void handler_masks_on_call(struct thread *thread, int signal, const struct signal_action *set,
			   uint64_t old_address);

void handler_masks_inherit(const struct thread *parent, struct thread *child);
