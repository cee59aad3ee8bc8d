/* The processes that a kernel backend follows, and the reports of their forks, execs and exits. */
#pragma once

#include "backend/uprobe/rings.h"
#include "backend/uprobe/ticks.h"

struct tracked_process {
	pid_t pid;
	int fd;		     /* a pidfd, or -1 */
	int anchor_fd;	     /* from perf_fds_anchor(), or negative */
	bool has_bystanders; /* it had children before it was attached, which are left out */
	bool was_warned_of;  /* by assist.c, for semaphores that nothing raises in it */
	bool is_traced;	     /* and not still being armed */
	bool is_leaderless;  /* the kernel has ended the events of its first thread */
	bool has_outlived;   /* a thread with the leader's id was seen to run after that */
	bool is_in_exec;     /* its next mapping is its new program */
	bool is_ending;	     /* it is in the tracker's `ending` */
	uint64_t ended_by;   /* when it was seen to be gone, or 0 */
	uint64_t exit_time;  /* of its latest thread to exit, or 0 */
	int status;
};

struct process_tracker {
	struct session *session;
	struct tick_clock *clock;
	int epoll_fd;		/* the backend's, to which the pidfds are added */
	bool is_beside_monitor; /* so some children are the monitor's to trace */
	struct map processes;	/* by pid */
	struct map bystanders;	/* by pid: children that are not wanted */
	VEC(struct tracked_process *) ending;
};

/* The body of a PERF_RECORD_FORK or a PERF_RECORD_EXIT. */
struct task_record {
	int32_t pid, parent_pid, tid, parent_tid;
};

static inline struct tracked_process *process_tracker_find(const struct process_tracker *tracker,
							   pid_t pid)
{
	return map_get(&tracker->processes, (uint64_t)pid);
}

/* Follows a process that runs already. With `left_out`, its children are skipped and put there. */
int process_tracker_add(struct process_tracker *tracker, pid_t pid, struct pids *left_out,
			struct error *err);

/* Whether the process is followed, or has inherited the events of one that is. */
bool process_tracker_has(const struct process_tracker *tracker, pid_t pid);

/* Notes that every process that is followed has been armed, and runs. */
void process_tracker_begin(struct process_tracker *tracker);

/* Forgets the processes that were added since process_tracker_begin(). */
void process_tracker_undo(struct process_tracker *tracker);

/*
 * Lists the threads of these processes, or of all if NULL, and of their wanted descendants, which
 * are followed from then on.
 */
int process_tracker_list_threads(struct process_tracker *tracker, const struct pids *roots,
				 struct pids *out, struct error *err);

/* Follows the child of a PERF_RECORD_FORK, and returns it. NULL for a thread, or if unwanted. */
struct tracked_process *process_tracker_on_fork(struct process_tracker *tracker,
						const struct perf_record *record);
void process_tracker_on_exit(struct process_tracker *tracker, struct tracked_process *process,
			     const struct perf_record *record);
void process_tracker_on_exec(struct tracked_process *process);

/* The first file that a process maps after an exec is its program, so the exec is reported then. */
void process_tracker_on_file(struct process_tracker *tracker, struct tracked_process *process,
			     const char *path, uint64_t time);

/* Sees which processes have ended. Returns whether any has since the last call. */
bool process_tracker_poll(struct process_tracker *tracker);

/* Reports the processes that were gone by `time`, up to which all records have been read. */
void process_tracker_report_exits(struct process_tracker *tracker, uint64_t time);

void process_tracker_free(struct process_tracker *tracker);
