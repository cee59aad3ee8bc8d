/*
 * Opening an event for every thread that is traced, present and future, and closing it again.
 *
 * perf_event_open() takes one thread, and an event that is inherited can only write to a ring if it
 * also keeps to one CPU. So an event has a descriptor for each thread and CPU. With `inherit`, the
 * threads and children that are made later get copies from the kernel, and need no descriptors.
 *
 * The threads run while this goes on, since nothing here can stop them. So /proc is read again and
 * again, until it shows no thread that is new. Nothing tells whether a new thread has inherited the
 * event, so it is given the event too. It may then have it twice, and for each thread and CPU the
 * reader keeps to the records of one descriptor.
 *
 * That leaves the clone race. A child copies its parent's events early in clone(), and shows in
 * /proc only at the end. One that is between those two points while the event is opened would
 * neither inherit it nor be found. Opening a uprobe makes that likely, since it holds up every fork
 * just there. So /proc is read again only when each thread has been seen outside a clone.
 *
 * Inheritance has one more trap. To switch between two tasks with the same inherited events, the
 * kernel swaps their sets, and the first to exit then takes the other's uprobes with it. Since
 * Linux 6.12 an inherited event with PERF_SAMPLE_READ forbids the swap. On an older kernel each
 * thread gets an anchor: an idle event that is not inherited, so that its set differs from those of
 * its later children.
 */
#pragma once

#include "backend/uprobe/clone_race.h"
#include "backend/uprobe/event.h"
#include "backend/uprobe/process_tracker.h"

/* One descriptor: an event on one CPU, for one thread and its heirs or for everybody. */
struct perf_fd {
	int fd;
	uint64_t id;
	struct event *event;
	struct perf_ring *ring; /* NULL for an anchor */
	/* Opening and closing take time. Only hits between these count, so there are no holes. */
	uint64_t since, until;
};

struct perf_fds {
	struct session *session;
	const struct event_source_ops *source;
	struct perf_rings *rings;
	struct process_tracker *tracker;
	bool has_lost_counts, has_thread_inheritance, can_forbid_swaps; /* this kernel's features */

	struct map by_id;	      /* the kernel's id, which records carry */
	VEC(struct perf_fd *) opened; /* since the last perf_fds_begin() */
	VEC(struct perf_fd *) closed; /* whose records may still be in the rings */

	VEC(const struct event *) overlapping;
	struct map chosen;	 /* for those events, the descriptor that counts for a thread */
	bool has_dropped_copies; /* of hits, so a record that is lost may have been a copy too */

	struct clone_race clone_race;
	struct map anchored; /* by tid: since when the thread has had an anchor */
	bool warned_of_swaps;
};

/* Finds out what this kernel's events can do. The caller has set the first four members. */
int perf_fds_init(struct perf_fds *fds, struct error *err);

/* Opens the event for these processes and their descendants, or for all followed ones if NULL. */
int perf_fds_open(struct perf_fds *fds, struct event *event, const struct pids *roots,
		  struct error *err);

/* From now on, the hits of the descriptors that have been opened count. */
void perf_fds_begin(struct perf_fds *fds);

/* Closes the descriptors that have been opened since perf_fds_begin(). */
void perf_fds_undo(struct perf_fds *fds);

/* No hit of the event counts after `time`. This is quick, unlike closing. */
void perf_fds_silence(struct event *event, uint64_t time);

/* Silences every event, as of one moment. */
void perf_fds_silence_all(struct perf_fds *fds);

void perf_fds_close(struct perf_fds *fds, struct event *event);

/* The event of a record; NULL if the record does not count, or is a second copy. */
const struct event *perf_fds_event_of(struct perf_fds *fds, const struct perf_record *record);

/* Opens an anchor. Returns its descriptor or a negative errno, and -ESRCH if none is needed. */
int perf_fds_anchor(struct perf_fds *fds, pid_t tid);

/* Warns if the thread that forked needed an anchor, and had none yet. */
void perf_fds_check_fork(struct perf_fds *fds, const struct perf_record *fork);

void perf_fds_forget_thread(struct perf_fds *fds, pid_t tid);

/* Forgets closed descriptors. Every record from before `time` has been read. */
void perf_fds_expire(struct perf_fds *fds, uint64_t time);

/* How many records the ring has dropped in all, as far as the kernel tells. */
uint64_t perf_fds_count_lost(const struct perf_fds *fds, const struct perf_ring *ring);

/* Only lets go of descriptors, which a forked child of the host may do too. */
void perf_fds_free(struct perf_fds *fds);
