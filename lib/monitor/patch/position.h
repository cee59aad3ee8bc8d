/*
 * Moving a stopped thread out of our code, and back in.
 *
 * A thread can be stopped in a hop, a trampoline, the runtime or relocated code. Wherever it is, it
 * stands for one instruction of the program, together with one bit: whether the hit at that
 * instruction has been recorded. ptrace shows us each signal before its handler runs, and lets us
 * set the registers. So the monitor never waits for a thread to leave our code. It works in two
 * steps:
 *
 * - unwind_to_original_pc() gives the thread the registers that it would have untraced, and returns
 *   that bit. jit/trampoline.h explains how a trampoline is undone.
 * - position_place() moves it to where it can go on under the patches as they are by then. That is
 *   its own pc, unless a jump covers the instruction or a recorded hit would fire again. Then it is
 *   the same instruction in relocated code.
 *
 * Between the two the monitor records a hit, readies a signal's delivery, or changes every patch.
 *
 * A thread that is in a signal handler has a second pc, in the signal frame on its stack, to which
 * rt_sigreturn will jump. If a new jump covers that pc, the frame is placed in the same way.
 */
#pragma once

#include "monitor/process/address_space.h"

enum whereabouts {
	IN_PROGRAM,
	IN_TRAMPOLINE,
	IN_RELOCATED,
};

enum doorbell_state position_doorbell(struct thread *thread);

/* The runtime counts as a trampoline. The thread's registers must have been read. */
bool position_is_in_trampoline(const struct thread *thread);

/*
 * Gives the thread the registers and the signal mask that it would have untraced, and returns where
 * it was. It must not run again before position_place().
 */
enum whereabouts unwind_to_original_pc(struct thread *thread, bool *hit_recorded);

/* Unwinds only a thread that is finishing a partial read or write. It can run afterwards. */
void position_leave_partial_io(struct thread *thread);

/* Whether the thread waits in relocated code for a system call that only restarts rightly there. */
bool position_is_pinned(struct thread *thread);

/*
 * Whether the thread cannot go on at its pc, as a jump is in the way or a probe would fire again.
 */
bool position_needs_relocated(struct thread *thread, bool hit_recorded);

/* Moves an unwound thread to where it goes on rightly under the present patches. */
void position_place(struct thread *thread, bool hit_recorded);

/*
 * These two are the same steps around a change of probes. A probe that has fired may go and come
 * back before its thread has run the instruction, and must not fire again then.
 */
void position_unwind_for_change(struct thread *thread);
void position_place_after_change(struct thread *thread);

/* Places the signal frames on the thread's stacks. */
void position_place_frames(struct thread *thread);

/* Moves the thread, and its signal frames, from each key of the map to its value. */
void position_redirect(struct thread *thread, const struct map *moves);
