/*
 * The program's rt_sigaction() for SIGTRAP and its rt_sigprocmask(), under the rescue handler. It
 * must see its own action and its own mask, and must not undo ours.
 *
 * Their hooks ring the doorbell, and the monitor makes the call's changes itself, so that there is
 * no moment at which its death would leave a breakpoint without a handler. That takes a hook that
 * is the last instruction before the call, and only sets the call's number, or an argument to a
 * constant or an address. Any other call is made by the thread, and mended at its exit. So is an
 * rt_sigaction() for another signal; see handler_masks.h.
 */
#pragma once

#include "monitor/process/address_space.h"

/*
 * For a thread whose hit at a hook has been recorded. Returns true if its call is done with, and it
 * has been placed after that.
 */
bool signal_calls_on_hit(struct thread *thread, const struct patch_point *point);

/* Why a call that the thread makes itself has to be followed, if only for the rescue handler. */
enum syscall_concern signal_calls_concern(const struct thread *thread,
					  const struct system_call *call);

/* To be called at the entry and the exit of an rt_sigprocmask() with such a concern. */
void signal_calls_on_mask(struct thread *thread, const struct system_call *call, bool is_exit);
