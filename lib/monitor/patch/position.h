/*
 * Where a stopped thread is, in the program's own terms. A thread in our code always stands for
 * some instruction of the program, either before that instruction's probe has fired or after.
 */
#pragma once

#include "monitor/process/address_space.h"

enum whereabouts {
	IN_PROGRAM,
	IN_TRAMPOLINE,
	IN_RELOCATED,
};

enum doorbell_state position_doorbell(struct thread *thread);

/*
 * Gives the thread the registers and signal mask that it would have untraced. It must not run again
 * before position_place().
 */
enum whereabouts unwind_to_original_pc(struct thread *thread, bool *hit_recorded);

/* The part of that for a thread that is finishing a read or a write. It can run afterwards. */
void position_leave_partial_io(struct thread *thread);

/* Whether it waits in a body for a system call that the kernel only repeats rightly there. */
bool position_is_pinned(struct thread *thread);

/* Whether the thread cannot go on at its pc, for a jump is in the way or a probe would fire again.
 */
bool position_needs_relocated(struct thread *thread, bool hit_recorded);

/* Moves a surfaced thread to where it goes on rightly under the present patches. */
void position_place(struct thread *thread, bool hit_recorded);

/*
 * These two are for a change of probes. One that has fired may go and come back before its thread
 * has run the instruction, and must not fire again then.
 */
void position_unwind_for_change(struct thread *thread);
void position_place_after_change(struct thread *thread);

/* As position_place(), for the signal frames on its stack. */
void position_place_frames(struct thread *thread);
