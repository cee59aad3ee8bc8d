/*
 * A few system calls fail with EINTR whenever their thread is woken, even by a tracer, or by a
 * signal that the program ignores and that only a tracer makes the kernel deliver. These are
 * restarted instead. If a handler does run, the kernel still gives the program its EINTR.
 *
 * Where the kernel forgets the call before the stop, as arch/cpu.h tells, we step the thread back
 * ourselves and take that back for a handler. Its system calls are then watched for a while, so
 * that the handler's return is not taken for a new interruption.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* At an event stop, or one for a signal that is no fault. */
void syscall_restart_after_interruption(struct thread *thread, int signal);

/* For a thread whose registers still show a call, though it has made others since. */
void syscall_restart_keep_result(struct thread *thread);

void syscall_restart_on_system_call(struct thread *thread, const struct system_call *call);

/* At a system-call stop of a thread whose wait has a deadline. */
void syscall_restart_on_timed_wait(struct thread *thread, const struct system_call *call,
				   bool is_exit);
