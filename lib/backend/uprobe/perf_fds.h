/* Opening an event for every thread that is traced, present and future, and closing it again. */
#pragma once

#include "backend/uprobe/kernel.h"
#include "proc/status.h"

/* One descriptor: an event on one CPU, for one thread and its heirs or for everybody. */
struct tap {
	int fd;
	uint64_t id;
	struct event *event;
	struct perf_ring *ring; /* NULL for an anchor */
	/* Opening and closing take time. Only hits between these count, so there are no holes. */
	uint64_t since, until;
};

/* Finds out what this kernel's events can do. */
int taps_init(struct kernel *kernel, struct error *err);

/* Opens it for these processes and their descendants, or for all that are followed if NULL. */
int taps_open(struct kernel *kernel, struct event *event, const struct pids *roots,
	      struct error *err);

/* From now on, the hits of the taps that were opened count. */
void taps_begin(struct kernel *kernel);

/* Or else: closes those taps again. */
void taps_undo(struct kernel *kernel);

/* Quick, unlike closing. No hit counts after `time`. */
void taps_silence(struct event *event, uint64_t time);
void taps_close(struct kernel *kernel, struct event *event);

/* The event of a record; NULL if the record does not count, or is a second copy. */
const struct event *taps_event_of(struct kernel *kernel, const struct perf_record *record);

/*
 * Where the kernel cannot be told not to swap tasks' events (see taps_init), one that is not
 * inherited keeps a thread's later children from it. Returns its descriptor or a negative errno;
 * -ESRCH if none is needed.
 */
int taps_anchor(struct kernel *kernel, pid_t tid);

/* Warns if the thread that forked had no anchor yet. */
void taps_check_fork(struct kernel *kernel, const struct perf_record *fork);

void taps_forget_thread(struct kernel *kernel, pid_t tid);

/* Frees closed taps. Every record from before `time` has been read. */
void taps_expire(struct kernel *kernel, uint64_t time);

/* How many records the ring has dropped in all, as far as the kernel tells. */
uint64_t taps_count_lost(const struct kernel *kernel, const struct perf_ring *ring);

/* Only lets go of descriptors, which a forked child of the host may do too. */
void taps_free(struct kernel *kernel);
