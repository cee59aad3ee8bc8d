/*
 * Restarting the system calls that tracing interrupts.
 *
 * To stop a thread, the kernel wakes it from whatever call it sleeps in. A traced thread is also
 * woken for signals that it ignores, so that the tracer can see them. Most calls then return an
 * inner code such as ERESTARTSYS, and the kernel makes them again unless a handler runs. But
 * epoll_wait(), a read with SO_RCVTIMEO and some others fail with EINTR, which the program would
 * never have seen untraced. timed_waits.c lists them.
 *
 * At the stop, the monitor turns that EINTR into a request for a restart. If a handler does run,
 * the kernel still gives the program its EINTR.
 *
 * A restarted call begins its timeout anew, so a thread that is stopped often would never time out.
 * The first interruption therefore works out the deadline (wait_deadline.h). The thread then runs
 * under PTRACE_SYSCALL until its call ends. If the deadline comes first, the monitor interrupts it
 * and sets the result that a timeout gives.
 *
 * nanosleep(), poll() and a futex wait are resumed by restart_syscall(2), which keeps its own
 * deadline. We only take those over where a seccomp filter would kill the process for that call.
 *
 * On aarch64 the kernel has forgotten the call by the time of the stop (arch/cpu.h). There we step
 * the thread back ourselves, and undo that for a handler. Its system calls are then watched for a
 * while, so that the handler's return is not taken for a new interruption.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* To be called at an event stop, or at the stop for a signal that is no fault. */
void syscall_restart_after_interruption(struct thread *thread, int signal);

/* For a borrowed thread whose registers show its old call again. That call's result is final. */
void syscall_restart_keep_result(struct thread *thread);

void syscall_restart_on_system_call(struct thread *thread, const struct system_call *call);

/* To be called at each system-call stop of a thread whose wait has a deadline. */
void syscall_restart_on_timed_wait(struct thread *thread, const struct system_call *call,
				   bool is_exit);
