/*
 * Arming a program costs more than a short one takes to run: an arena, a beacon, and some ninety
 * hooks on two dozen pages. So a program that a target runs starts *young*. It has none of those,
 * and gets them only if it does something that needs them. It is then armed as at an attach.
 *
 * Until then nothing may go unseen that a hook or a site would have shown. There are three stages:
 *
 * 1. glibc's loader maps the libraries. It runs no code but its own until it sets up the first
 *    thread, where it has a tripwire. The libraries' sites then get tripwires too.
 * 2. It relocates them, up to a tripwire just before the first constructor. This stage is left
 *    out if a file that is not glibc's has IFUNC resolvers, which could make any call.
 * 3. The thread stops at each system call. It may make a few plain ones, such as reading and
 *    writing files. Any other is postponed until the process is armed.
 *
 * A site's tripwire ends the youth too, and so do a signal and any stop of the world.
 *
 * After the monitor's death the first tripwire still makes two system calls, which a new seccomp
 * filter could kill for. So where sites have tripwires, each way to a filter has one too, and
 * makes them all inert: the calls that install one, and the loading of a library.
 */
#pragma once

#include "monitor/process/address_space.h"

/*
 * A youth begins with no injected call, so the thread need not be stopped a second time, on its way
 * out of the exec. If this is true it may be parked where it is, until youth_begin() has failed.
 */
bool youth_may_begin_at_exec_stop(const struct thread *thread);

/* For a program at its exec, once it has been surveyed. Returns false if it has to be armed now. */
bool youth_begin(struct address_space *space);

/*
 * These are for the stops of a young process's thread. They return true if the stop was ours, and
 * the thread is only to be resumed.
 */
bool youth_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit,
			  bool is_native);
bool youth_on_other_stop(struct thread *thread);

/* Comes before any work in a stopped world, and adds the work of arming to it. */
void youth_end(struct address_space *space);
