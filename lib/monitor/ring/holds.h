/*
 * The time for which the monitor keeps a thread from running, which a profile must not charge to
 * the program. It is added to the total in the thread's ring, as a trampoline's own waits are.
 *
 * Only the long stops count: for a ring, for room in it, and for a stop of the world. What every
 * breakpoint costs does not.
 */
#pragma once

#include "monitor/ptrace/thread.h"

void holds_on_stop(struct thread *thread);

/* Makes the thread's present stop count, from its start. */
static inline void holds_count_stop(struct thread *thread)
{
	thread->hold.counts = true;
}

/* A thread that is taken out of a trampoline may have been waiting there. */
void holds_on_take_out(struct thread *thread);

/* The thread will trap at this breakpoint again, and the time until then counts too. */
void holds_expect_retry(struct thread *thread, uint64_t runtime_address);

/* To be called just before the monitor stamps a hit at that address. */
void holds_on_hit(struct thread *thread, uint64_t runtime_address);

/* Adds a stop that counts to the total, as the thread is about to run. */
void holds_on_resume(struct thread *thread);
