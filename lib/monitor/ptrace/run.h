/*
 * Running one thread to its next stop, and waiting for that outside the event loop.
 *
 * Such a wait can depend on other threads. An exec waits until the rest of its process has ended,
 * and a dead leader is only reported once the others are reaped. So threads that come to their exit
 * stop meanwhile are let out of it at once. Their reports stay in the backlog, marked as released,
 * and the event loop deals with the rest later. Nothing here calls back into it.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* PTRACE_SYSEMU, which stops at the next system call and does not make it. */
#define SKIP_NEXT_CALL 31

/*
 * Resumes the thread with this ptrace request, and waits for its next stop. False if it is dying.
 */
bool thread_run(struct thread *thread, int request, int signal);

/*
 * Runs it until it stops at a system call, or with `want_event_stop` for an interrupt. Signals are
 * passed on, so all should be blocked. After a SIGSTOP the thread stops when we are done.
 */
bool thread_run_to(struct thread *thread, int request, bool want_event_stop);

/* After one of those has failed, this stops a thread that was only frozen. */
bool thread_stop_again(struct thread *thread);

/* Takes a tracee's next report, from the backlog or by waiting for it. False on a timeout. */
bool run_take_report(struct monitor *monitor, pid_t tid, struct report *out);

/* Lets a thread out of the exit stop that it has reported, unless that has been done. */
void run_release_exit(struct monitor *monitor, struct report *report);

/* Moves all of the kernel's reports to the backlog, and lets the threads that are dying go on. */
void run_reap_dying(struct monitor *monitor);

/* Runs a thread that has stopped inside a system call to its way out, where it can be borrowed. */
bool thread_park(struct thread *thread);
