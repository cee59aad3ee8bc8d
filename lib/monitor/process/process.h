/* A traced process: what its threads share besides their memory. */
#pragma once

#include "monitor/monitor.h"
#include "runtime/rescue.h"

/* How many signals a trap or a fault of ours can reset. */
#define RESET_SIGNALS 3

/* Only a command that the host launches is ever in another state than the first. */
enum process_state {
	PROCESS_TRACED,
	PROCESS_LAUNCHING, /* it is still a fork of the host, on its way to its exec */
	PROCESS_ABORTED,   /* tracing has stopped before that exec, so we have killed it */
	PROCESS_WAITING,   /* its program has not begun, and waits until the host starts */
	PROCESS_LOADING,   /* it runs only until its libraries are mapped, for a kernel backend */
};

struct process {
	pid_t pid;
	enum process_state state;
	pid_t parent_tid; /* the thread that its SIGCHLD goes to first */
	size_t thread_count;
	bool muted;    /* a child that is not followed, and is ours while it shares memory */
	pid_t own_pid; /* in its own pid namespace; 0 until that is asked for */
	size_t modules_at_exec; /* how many files it had when it entered PROCESS_LOADING */

	/* These belong to signal/dispositions.c. */
	struct signal_action actions[RESET_SIGNALS];
	uint64_t ever_reset; /* a set of signals */
	bool knows_actions;
	bool was_born_reset;   /* it was forked while a handler was reset */
	bool dies_of_trap;     /* SIGTRAP's default action is on its way, and must stay */
	uint64_t rescue_start; /* the area whose handler stands in for its SIGTRAP, or 0 */

	/* This belongs to signal/trap_mask.c. */
	uint64_t hidden_bits; /* those of the thread that was last given the stand-in */

	/* These belong to signal/handler_masks.c. */
	bool hides_handler_masks;
	uint64_t unchecked_handlers; /* a set of signals */
	uint64_t hidden_handlers; /* those whose action is installed without SIGTRAP in its mask */
};

static inline struct process *process_find(const struct monitor *monitor, pid_t pid)
{
	return map_get(&monitor->tracees.processes, (uint64_t)pid);
}

void process_set_state(struct monitor *monitor, struct process *process, enum process_state state);

/* Whether its threads know themselves by other ids than we do. */
bool process_has_other_ids(struct process *process);

/* Whether it is a command whose exec is still to be reported. */
static inline bool process_is_before_exec(const struct process *process)
{
	return process->state == PROCESS_LAUNCHING || process->state == PROCESS_ABORTED;
}

/* Whether it is a command that may not run now, and is killed if tracing stops. */
static inline bool process_is_kept_back(const struct process *process)
{
	return process->state == PROCESS_WAITING || process->state == PROCESS_ABORTED;
}
