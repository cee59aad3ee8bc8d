/* The processes that a kernel backend follows, and the events of their lives. */
#pragma once

#include "backend/uprobe/kernel.h"
#include "proc/status.h"

struct followed {
	pid_t pid;
	int fd; /* a pidfd, or -1 */
	int anchor_fd;
	bool has_bystanders;
	bool was_warned_of; /* for semaphores that nothing raises in it */
	bool is_traced;	    /* and not still being armed */
	bool is_leaderless; /* the kernel has ended the events of its first thread */
	bool has_outlived;  /* and a thread of that id was seen to run after that */
	bool is_in_exec;    /* its next mapping is its new program */
	bool is_ending;	    /* it is in the kernel's `ending` */
	uint64_t ended_by;  /* when it was seen to be gone, or 0 */
	uint64_t exit_time; /* of its latest thread to exit, or 0 */
	int status;
};

/* Follows a process that runs already. With `left_out`, it lists its children there and skips them.
 */
int family_add(struct kernel *kernel, pid_t pid, struct pids *left_out, struct error *err);

/* Whether the process is followed, or has inherited the events of one that is. */
bool family_has(const struct kernel *kernel, pid_t pid);

/* Every process that is followed has been armed, and runs. */
void family_begin(struct kernel *kernel);

/* Or else: forgets those that were added since. */
void family_undo(struct kernel *kernel);

/*
 * Lists the threads of these processes, or of all if NULL, and of their wanted descendants, which
 * are followed from then on.
 */
int family_list_threads(struct kernel *kernel, const struct pids *roots, struct pids *out,
			struct error *err);

/* Takes a record from a ring of news. */
void family_take(struct kernel *kernel, const struct perf_record *record);

/* Some news was lost, so look at /proc. */
void family_recover(struct kernel *kernel);

/* Sees which processes have ended. Returns whether that is news. */
bool family_watch(struct kernel *kernel);

/* Reports those that were gone by `time`, up to which all records have been read. */
void family_report_exits(struct kernel *kernel, uint64_t time);

void family_free(struct kernel *kernel);
