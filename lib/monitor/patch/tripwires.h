/*
 * Patches that need no arena, no rings and no injected call. A young process has them in place of
 * its jumps and hooks; see process/youth.h.
 *
 * A tripwire is a jump to a few instructions in the spare bytes after the dynamic loader's code.
 * They raise an alarm, and then run relocated code. A monitor that hears the alarm takes the thread
 * back to the tripwire, so the relocated code only runs once the monitor is gone.
 *
 * One byte, the *trigger*, says how all tripwires raise the alarm. It is the last byte of the first
 * thread's stack, which the kernel leaves 0 and no program uses. An alarm clears it, and tripwires
 * are inert while it is clear. So after the monitor's death there is one more alarm at most.
 */
#pragma once

#include "analysis/patch_region.h"
#include "jit/leave.h"
#include "monitor/process/address_space.h"

enum trigger {
	TRIGGER_OFF,
	TRIGGER_SIGNAL = DOORBELL_SIGNAL, /* only while the program can have no handler for it */
	TRIGGER_CALL = 0xff, /* no signal; for a thread that stops at all its system calls */
};

/* Finds the spare bytes and the trigger, by the maps of the last scan. False if there are none. */
bool tripwires_begin(struct address_space *space, const struct module *loader);

/* Writes a tripwire over the region. False if it has no room, or the code is not the file's. */
bool tripwires_add(struct address_space *space, const struct module *module,
		   const struct patch_region *region);

bool tripwires_set_trigger(const struct address_space *space, enum trigger trigger);

/* False only if the process is seen to have another. */
bool tripwires_have_trigger(const struct address_space *space, enum trigger trigger);

/* Whether a stopped thread is on its way from a tripwire, or from a call that was postponed. */
bool tripwires_have(struct thread *thread);

/* Takes such a thread back to the program's code. It has to be in the kernel's signal code. */
void tripwires_leave(struct thread *thread);

/* For a thread at the entry of a system call: it leaves the kernel, and makes the call anew. */
void tripwires_postpone_call(struct thread *thread);

/* Takes out the tripwire that was added last. */
void tripwires_remove_last(struct address_space *space);

/* Takes all out. Their code stays, since a program that moves its code may bring a jump back. */
void tripwires_take_out(struct address_space *space);

/* Takes all out, and clears the spare bytes. */
void tripwires_wipe(struct address_space *space);

/* Takes out those of a monitor that has died. The loader must have been found. */
void tripwires_undo_abandoned(struct address_space *space);
