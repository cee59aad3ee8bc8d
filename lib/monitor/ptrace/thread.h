/* A traced thread, and the ptrace requests on it. These are primitives, which decide nothing. */
#pragma once

#include <signal.h>

#include "arch/cpu.h"
#include "monitor/process/process.h"
#include "proc/sleep.h"

/* docs/architecture.md has the diagram. */
enum thread_state {
	THREAD_NEW,	 /* its parent has reported it, and it will stop by itself */
	THREAD_RUNNING,	 /* a report is to come; this includes a group-stop that we listen to */
	THREAD_STOPPED,	 /* its stop is being handled */
	THREAD_PARKED,	 /* stopped on its way back to user code, where it can be moved and used */
	THREAD_VFORKING, /* kept at its vfork stop until the child is done with their memory */
	THREAD_AWAY,	 /* in a vfork from before the attach; it will stop before it runs again */
	THREAD_EXITING,	 /* it will run no more of its program */
};

/* A wait that tracing has interrupted, and whose timeout must not start over for ever. */
struct timed_wait {
	int64_t number;
	uint64_t call_address;
	uint64_t deadline; /* 0 if there is no such wait */
};

/* What signal/trap_mask.c needs to tell a thread's own mask from the kernel's. It outlasts an exec.
 */
struct mask_notes {
	uint64_t hidden_bits; /* what MASK_STAND_IN stands for in its mask, or 0 */
	uint64_t hidden_mask; /* the mask that it was then given */
	bool is_plain;	      /* the last mask that it has set needed no stand-in */
	int last_signal;      /* that it was given, or 0 */
};

/* A fault whose handler may return to try a function's first instruction again. */
struct retry {
	uint64_t pc, sp;
	unsigned int patience; /* how many more system-call stops to look at; 0 if there is none */
};

/* What the kernel may have forgotten of the last system call that was interrupted. */
struct last_call {
	enum {
		CALL_UNKNOWN,
		CALL_STEPPED_BACK, /* we have stepped the thread back, to restart the call */
		CALL_ANSWERED,	   /* its result is the program's, and has to stay */
	} outcome;
	uint64_t sp;
	unsigned int patience; /* how many more system-call stops to look at for the next call */
};

/* Why a hook on a system call stops a thread. */
enum syscall_concern {
	CONCERN_NONE,
	CONCERN_HANDLER,
	CONCERN_MASK,
	CONCERN_CODE,
	CONCERN_PTRACE,
	CONCERN_MEMORY_LIMIT,
	CONCERN_SECCOMP,
	CONCERN_SHADOW_STACK,
};

/* A system call that a hook has announced. */
struct hooked_call {
	uint64_t return_pc;
	unsigned int patience;	      /* how many more system-call stops to look at for its entry */
	enum syscall_concern concern; /* set from its entry to its exit */
	struct system_call call;
};

/* A child whose parent was killed before it could report the fork. */
struct unreported_child {
	pid_t pid;
	bool shares_memory;
};

/* What ring/holds.c knows of a thread's present stop. */
struct hold {
	uint64_t since;	   /* the time up to which it is accounted for; 0 while it runs */
	uint64_t retried;  /* the breakpoint that its last stop has left it to trap at; or 0 */
	uint64_t to_retry; /* the same of this stop */
	bool counts;
};

struct thread {
	pid_t tid;
	struct monitor *monitor;
	struct process *process;
	struct address_space *space;

	/* These belong to thread.c. */
	enum thread_state state;
	enum report_kind stop; /* its latest */
	int stop_signal;       /* the signal that it was about to take there, or 0 */
	bool group_stopped;
	bool died_on_resume; /* it was found to be killed as it was to run; its report is to come */
	bool has_registers;
	bool registers_changed;
	struct registers registers;

	/* These belong to resume.c and the timers. */
	uint64_t resumed_at;
	uint64_t wake_at; /* when to resume it if it is parked, or to end its wait; or 0 */
	bool is_held;	  /* it has caused work that is not done yet, and stays parked until then */

	/* These belong to process/. */
	pid_t vfork_parent;
	VEC(struct unreported_child) unreported;
	bool loading;	   /* it is in the loader, adding files, and so stops at system calls */
	bool mapped_code;  /* it has mapped code since the last scan */
	bool wants_tracee; /* it is in a ptrace() that is after one of our tracees */

	/* These belong to signal/. */
	struct timed_wait wait;
	struct sleep_sample asleep; /* taken since it was last resumed */
	struct last_call last_call;
	struct retry retry;
	struct signal_action next_action; /* the one that its hooked call installs */
	uint64_t known_mask;		  /* its signal mask, when that was last certain */
	uint64_t harmless_mask;		  /* one with which its trap has reset nothing, or 0 */
	struct mask_notes mask_notes;
	bool owes_preemption; /* Go has tried to preempt it in relocated code */
	int trapped_with;     /* a signal of ours whose handler was then found reset */
	int owed_signal;      /* to be sent to it again once the handlers are mended */
	int deferred_signal;  /* it is parked with this until the others have stopped */

	/* These belong to patch/. */
	bool hit_recorded;	  /* during a rebuild: the probe at its pc has fired */
	uint64_t hit_recorded_in; /* a hash of the registers that such a rebuild left it with */
	struct hooked_call hooked;

	/* These belong to ring/. */
	struct writer *writer; /* NULL until its address space has rings */
	uint64_t thread_pointer;
	struct hold hold;
	bool is_worker; /* it is one of io_uring's */

	struct sandbox *sandbox; /* what is known of its seccomp filters, or NULL */
};

static inline struct thread *thread_find(const struct monitor *monitor, pid_t tid)
{
	return map_get(&monitor->tracees.threads, (uint64_t)tid);
}

/* The one function that changes a thread's state. */
void thread_set_state(struct thread *thread, enum thread_state state);

/* Notes a stop that the thread has reported. */
void thread_note_stop(struct thread *thread, struct report report);

/* Whether it is in a stop that we may end. If it is not, it is dying or has a report to come. */
static inline bool thread_is_at_rest(const struct thread *thread)
{
	return thread->state == THREAD_STOPPED || thread->state == THREAD_PARKED;
}

/* Whether its registers can be changed, to take it into or out of our code. */
static inline bool thread_is_movable(const struct thread *thread)
{
	return thread->state == THREAD_PARKED || thread->state == THREAD_VFORKING;
}

/*
 * Writes its registers back and ends its stop, with PTRACE_CONT or a request of that kind. False if
 * it has been killed. Most callers want thread_resume(), which knows when it may run.
 */
bool thread_continue(struct thread *thread, int request, int signal);

/*
 * Whether it will run no more of its program. SIGKILL ends any stop, so this asks the kernel about
 * a thread that we believe to be stopped.
 */
bool thread_is_dying(const struct thread *thread);

/* Makes a running thread stop. Any other stop that comes first cancels this. */
void thread_interrupt(const struct thread *thread);

/* Writes its registers back, and lets go of it. */
void thread_detach(struct thread *thread);

/* The registers of a stopped thread, or NULL if it has been killed. */
const struct registers *thread_registers(struct thread *thread);

/* Its registers, which will be written back before it runs. */
struct registers *thread_edit_registers(struct thread *thread);
void thread_flush_registers(struct thread *thread);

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
