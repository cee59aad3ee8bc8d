/*
 * What is known of a thread's seccomp filters. A filter's kill cannot be intercepted, so a target
 * makes a call of ours only on evidence that it may:
 *
 * - The filter has been read, from the kernel or from the memory of the thread that installed it.
 * - It was there at the exec, and the program has made the same call since, if only in its loader.
 * - It was there at the exec, and a throw-away child has survived the call. See trial.h.
 * - The user vouches for it.
 *
 * Like the kernel, we keep a chain of filters that a new thread or child shares with its parent.
 */
#pragma once

#include "monitor/ptrace/thread.h"

#define SET_USER_DISPATCH 59 /* PR_SET_SYSCALL_USER_DISPATCH, which older headers lack */

enum sandbox_verdict {
	SANDBOX_ALLOWS,
	SANDBOX_FORBIDS,
	SANDBOX_UNTRIED, /* a trial would tell */
	SANDBOX_UNKNOWN,
};

/* Brings a stopped thread's chain up to date. Fails if it can make no call of ours at all. */
int sandbox_refresh(struct thread *thread, struct error *err);

/* Judges a call at `pc`, by the chain as it is. */
enum sandbox_verdict sandbox_judge(const struct thread *thread, const struct system_call *call,
				   uint64_t pc);

/* Whether a filter of any thread is known to forbid one of these calls, with no arguments. */
bool sandbox_forbids_any(const struct address_space *space, const int64_t *numbers, size_t count);

/* Keeps the result of a trial, for all threads that have the same filters. */
void sandbox_remember(struct thread *thread, const struct system_call *call, bool allowed);

/* Whether a trial in a child of one thread speaks for the other. */
bool sandbox_shares_trials(const struct thread *thread, const struct thread *other);

/* SYS_clone or SYS_clone3, whichever is known to have made a task under its filters; or -1. */
int64_t sandbox_proven_clone(const struct thread *thread);

/*
 * Whether the kernel may go on with a stopped thread's sleep by restart_syscall. Hand-written
 * filters tend to forget that call, and those of containers and service managers always allow it.
 */
bool sandbox_may_restart(struct thread *thread);

/* Fails with the reason why nothing is known, and the way out. */
int sandbox_explain(const struct monitor *monitor, struct error *err);

/* To be called at the entry and the exit of a prctl() or seccomp() that may add a filter. */
void sandbox_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit);

/* A reference to a thread's filters, for its child or for what it becomes by an exec. */
struct sandbox *sandbox_inherit(const struct thread *thread);

/* For a thread at its exec stop. `launched` says that the host has just forked it. */
void sandbox_on_exec(struct thread *thread, bool launched);

void sandbox_release(struct sandbox *sandbox);
void sandbox_forget(struct thread *thread);
