/*
 * Letting a process with breakpoints outlive the monitor.
 *
 * Without a tracer, a breakpoint's SIGTRAP kills. So a process that has any gets a handler for that
 * signal, runtime/routines/rescue.c, and a list of its breakpoints. While the monitor lives, it
 * takes each trap first, and the handler only passes the program's own SIGTRAP on to the program's
 * own action. Once the monitor is gone, the first trap has the handler take all breakpoints out,
 * and so does the first hook that a thread passes. A process that may not write to its own code
 * keeps them, and the handler sends each thread through the relocated code.
 *
 * The monitor may die in the midst of a hit. It leaves the trap's report with the kernel, which
 * then delivers the signal. And it claims the trap, in its siginfo, before it moves the thread. So
 * the handler can tell whether the move has been made.
 *
 * The program sees none of this. signal_calls.h answers its calls with its own action and its own
 * mask, and trap_mask.h and handler_masks.h keep SIGTRAP unblocked. After the monitor's death, the
 * hook on rt_sigaction() puts the program's action back before the call is made.
 *
 * In a sandbox that allows no jumps, those hooks are breakpoints too, and go with the others. There
 * the handler also removes itself.
 */
#pragma once

#include "monitor/process/address_space.h"

/*
 * Brings the handler and its list up to date, before the patches from position `first_patch` on are
 * written. The world is stopped, they are in the index, and the threads are placed for them.
 */
void rescue_arm(struct address_space *space, size_t first_patch);

/* Takes the breakpoints out, and then the handler. The hooks must still be in. */
void rescue_disarm(struct address_space *space);

/* At an attach, finds an area to use again, and takes out the breakpoints of a dead monitor. */
void rescue_adopt(struct address_space *space);

/* Marks the trap that a thread has stopped with, at this pc, as ours. */
void rescue_claim_trap(const struct thread *thread, uint64_t pc);

/* Also has the handler undo a change of the thread's mask, if we die before we move the thread. */
void rescue_claim_mask(const struct thread *thread, uint64_t pc);
