/*
 * Putting back what a trap of ours does to a signal. If SIGTRAP, SIGSEGV or SIGBUS is blocked or
 * ignored when an instruction raises it, the kernel unblocks it and resets its handler, all before
 * the tracer hears of it.
 *
 * So the monitor keeps a copy of those three actions: it asks for them at the attach, and a hook
 * shows it each later change. When it finds one reset, it stops every thread, installs the action
 * again and blocks the signal as it was. Meanwhile no such signal of the program's own is
 * delivered.
 *
 * The copy is also what the program is shown while the rescue handler stands in for its SIGTRAP.
 */
#pragma once

#include "monitor/process/address_space.h"

/* Takes the first copy. The world is stopped, and nothing is armed yet. */
void dispositions_learn(struct address_space *space);

/* Gives a new process the copy of its parent's. */
void dispositions_inherit(const struct thread *parent, struct thread *child);
void dispositions_on_system_call(struct thread *thread, const struct system_call *call,
				 bool is_exit);

/* Installs or removes the rescue handler, as space->rescue says. The world is stopped. */
void dispositions_follow_rescue(struct address_space *space);

/* The program's own action for SIGTRAP. False unless the rescue handler stands in for it. */
bool dispositions_own_trap(struct thread *thread, struct signal_action *out);

/* Changes that action, by borrowing the thread. */
void dispositions_set_trap(struct thread *thread, const struct signal_action *action);

/* Whether the program ignores this signal, and only the rescue handler has let it come. */
bool dispositions_ignore(const struct thread *thread, const siginfo_t *info);

/*
 * For a signal that is our own doing, and is not delivered. Returns whether it has reset anything.
 */
bool dispositions_on_trap(struct thread *thread, int signal);

/*
 * Whether another thread's trap might reset the handler just as this signal is delivered. Once a
 * process has had a reset, such a signal waits until the other threads have stopped.
 */
bool dispositions_are_at_risk(const struct thread *thread, int signal);

/*
 * For a signal of the program's. If this returns false it must not be delivered, and comes again.
 */
bool dispositions_admit(struct thread *thread, const siginfo_t *info);

/* Sends the thread a signal again, once all is as it was. */
void dispositions_resend(struct thread *thread, int signal);

/* Does the work of WORK_HANDLERS. */
void dispositions_mend(struct address_space *space);
