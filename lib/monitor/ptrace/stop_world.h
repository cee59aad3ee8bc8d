/*
 * Stopping and resuming.
 *
 * Code and semaphores change only while every thread of an address space is stopped, since a jump
 * is several bytes, and a thread may be in the midst of those that it replaces.
 *
 * Threads are attached with PTRACE_SEIZE, so PTRACE_INTERRUPT can stop one without a signal that
 * the program could see. stop_world() interrupts them all, notes the work, and returns. It never
 * waits, because a thread may take long to stop, and the monitor has other targets to serve.
 *
 * The interrupt need not be a thread's next stop: a signal, a clone or a system call may come
 * first, and that cancels it. So each stop is handled as usual, and ends in thread_resume(), which
 * sees that the world is stopping. If the thread is in the kernel's signal code, it is parked: it
 * stays in that stop, where its registers are those of the program and no system call is half done.
 * Otherwise it is interrupted again and continued, and so stops before it runs an instruction of
 * its own. A thread with a signal of ours still queued is not parked until it has taken that.
 *
 * When no thread is left running, work.c does all the work that has gathered, and resumes the
 * parked threads. One that job control has stopped gets PTRACE_LISTEN, and so stays stopped until
 * SIGCONT.
 *
 * Work that takes long to prepare is put off, and the threads run on meanwhile. Only a thread that
 * has caused the work, as by loading a library, is held until it is done. If a thread has caused a
 * rebuild, then what is armed is no longer safe, and all are held.
 *
 * A thread that is stuck in the kernel would keep the rest waiting for ever. After SLEEPER_PATIENCE
 * they go on, and that thread's next stop begins a new attempt. Each attempt waits twice as long as
 * the last, or threads that take turns at a slow disk would never all be stopped. After
 * STOP_PATIENCE the held threads go on too, and the host hears that the work is not done.
 */
#pragma once

#include "monitor/process/address_space.h"

#define SLEEPER_PATIENCE (20 * NS_PER_MS)
#define STOP_PATIENCE (5 * NS_PER_SECOND)

/* How often an attach looks for threads that will never report a stop. */
#define NEWCOMER_CHECK (5 * NS_PER_MS)

/* `work` is a set of enum work. It is added to that of a stop which is under way. */
void stop_world(struct address_space *space, unsigned int work);

/* Begins the stop even if the work has been put off. */
void stop_world_now(struct address_space *space);

/* Keeps the work of arming from stopping the world, until work.c finds it prepared. */
void stop_world_put_off(struct address_space *space);
