/* Traced threads and processes, and letting a stopped thread go on. */
#pragma once

#include <signal.h>

#include "monitor/process/address_space.h"
#include "proc/sleep.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

/* The kernel's struct sigaction. */
struct signal_action {
	uint64_t handler, flags, restorer, mask;
};

/* Those that a trap or a fault of ours can reset; see dispositions.h. */
#define RESET_SIGNALS 3

struct process {
	pid_t pid;
	pid_t parent_tid; /* the thread that its SIGCHLD goes to first */
	size_t thread_count;
	bool muted;	/* a child that is not followed, and is only ours while it shares memory */
	bool launching; /* a command that has not reached its exec */
	bool never_started;	/* a command that is still held there */
	size_t modules_at_exec; /* how many files it had at its exec, while escort.h sees it on */
	bool other_namespace;	/* its threads know themselves by other ids */

	struct signal_action actions[RESET_SIGNALS];
	uint64_t ever_reset; /* a set of signals */
	bool knows_actions;
	bool was_born_reset;
};

enum thread_state {
	THREAD_NEW,	 /* its parent has reported it, and it will stop by itself */
	THREAD_RUNNING,	 /* or in a group-stop that we listen to */
	THREAD_STOPPED,	 /* its stop is being handled */
	THREAD_PARKED,	 /* stopped on its way back to user code, where it can be moved and used */
	THREAD_VFORKING, /* kept at its vfork event until the child is done with their memory */
	THREAD_AWAY,	 /* in a vfork from before the attach; it will stop before it runs again */
	THREAD_EXITING,
};

/* A wait that tracing has interrupted, and whose timeout must not start over for ever. */
struct timed_wait {
	int64_t number;
	uint64_t call_address;
	uint64_t deadline; /* 0 if there is no such wait */
};

/* A fault whose handler may return to try a function's first instruction again. */
struct retry {
	uint64_t pc, sp;
	unsigned int patience; /* system-call stops left in which to see that; 0 if there is none */
};

/* What the kernel may have forgotten of the last call that was interrupted; see restart.h. */
struct last_call {
	enum {
		CALL_UNKNOWN,
		CALL_STEPPED_BACK, /* by us, to repeat it */
		CALL_ANSWERED,	   /* its result is the program's, and has to stay */
	} state;
	uint64_t sp;
	unsigned int patience; /* system-call stops left in which to see the next call */
};

/* A system call that a hook has announced; see syscall_hooks.h. */
struct hooked_call {
	uint64_t return_pc;
	unsigned int patience;	      /* system-call stops left in which to see it begin */
	const struct call_rule *rule; /* from its entry to its exit */
	struct system_call call;
};

struct thread {
	pid_t tid;
	struct process *process;
	struct address_space *space;
	enum thread_state state;

	/* Of the current stop. */
	bool in_signal_code; /* at a signal, or at a PTRACE_EVENT_STOP */
	bool at_event_stop;
	bool has_registers;
	bool registers_changed;
	struct registers registers;
	bool hit_recorded; /* during a rebuild: the probe at its pc has fired */

	uint64_t hit_recorded_in; /* a hash of the registers that a rebuild left it with, if that
				     was so */
	bool group_stopped;
	bool loading;	  /* it is in the loader, adding files: stop it at system calls */
	bool mapped_code; /* and has mapped some since the last scan */
	struct timed_wait wait;
	struct sleep_sample asleep; /* since it was last resumed */
	uint64_t resumed_at;
	struct last_call last_call;
	struct retry retry;
	struct hooked_call hooked;
	struct sandbox *sandbox;	  /* what is known of its seccomp filters, or NULL */
	struct signal_action next_action; /* that its hooked call installs */
	uint64_t known_mask;		  /* its signal mask, when that was last certain */
	int trapped_with;		  /* a signal that was then found reset, or 0 */
	int owed_signal;
	int deferred_signal; /* that it is parked with, until the others have stopped */
	bool is_worker;
	uint64_t wake_at;
	pid_t vfork_parent;

	uint64_t thread_pointer;
	size_t entry; /* in its space's rings, plus 1 */
};

/* NULL if memory ran out. A process and a space go with their last thread. */
struct process *process_new(struct monitor *monitor, pid_t pid);
void process_free_if_empty(struct monitor *monitor, struct process *process);
struct thread *thread_new(struct address_space *space, struct process *process, pid_t tid);
void thread_free(struct thread *thread);

/* Frees the thread alone. */
void thread_forget(struct thread *thread);

/* Notes a stop that waitpid() reported. */
void thread_stopped(struct thread *thread, int status);

/* The registers of a stopped thread, or NULL if it has been killed. */
const struct registers *thread_registers(struct thread *thread);

/* The same, to be written back before it runs. */
struct registers *thread_edit_registers(struct thread *thread);
void thread_flush_registers(struct thread *thread);

/* As registers_next_call(). */
int64_t thread_next_call(struct thread *thread);

bool thread_get_mask(const struct thread *thread, uint64_t *mask);
void thread_set_mask(const struct thread *thread, uint64_t mask);

/* A copy of one of its descriptors, or -1. */
int thread_copy_fd(const struct thread *thread, int fd);

/* io_uring's threads stop like any other, but never run the program's code. */
bool thread_is_kernel_worker(struct thread *thread);

static inline uint64_t signal_bit(int signal)
{
	return UINT64_C(1) << (signal - 1);
}

/* Whether the signal is the result of the instruction that the thread was running. */
bool signal_is_fault(const siginfo_t *info);

void thread_interrupt(const struct thread *thread);

/*
 * Lets the thread go on, with a signal or 0. While its space is being held it is parked instead,
 * now or at its next stop, and runs no instruction in between.
 */
void thread_resume(struct thread *thread, int signal);

/* Resumes it with this ptrace request and waits for its next stop. False if it is dying. */
bool thread_run(struct thread *thread, int request, int signal, int *status);

/*
 * The same until it stops at a system call, or else for an interrupt. Signals are passed on, so all
 * should be blocked; after a SIGSTOP the thread stops when we are done.
 */
bool thread_run_to(struct thread *thread, int request, bool want_event_stop);

/* A request for that: PTRACE_SYSEMU. */
#define SKIP_NEXT_CALL 31

/* After that has failed: stops a thread that is only frozen. */
bool thread_stop_again(struct thread *thread);
