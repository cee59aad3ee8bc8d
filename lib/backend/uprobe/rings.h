/* The kernel's rings, two for each CPU, read as one stream in order of time. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vec.h"

/* A flood of hits must not cost the record of a fork or a new file, so those have a ring apart. */
enum ring_kind {
	RING_OF_HITS,
	RING_OF_SIDEBAND,
	RING_KINDS,
};

struct perf_ring {
	int fd;
	int cpu;
	enum ring_kind kind;
	pid_t mapper; /* the process that has mapped it */
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	uint64_t size;
	uint64_t head; /* as of the round's start */
	uint64_t tail;
	uint64_t next_time; /* of the record at the tail */

	bool may_have_lost; /* it has been too full for a record since the last tally */
	uint64_t lost_in_records;
	uint64_t lost_by_closed; /* by events that can no longer be asked */
	uint64_t lost_reported;
};

struct perf_rings {
	VEC(struct perf_ring) all; /* RING_KINDS for each CPU */
	VEC(struct perf_ring *) heap;
	uint64_t *unwrapped; /* room for a record that wraps */
	uint64_t until;	     /* when the round began */
	bool is_open;
	int64_t clock_offset; /* of the host's time namespace, which the kernel's stamps lack */
};

/* Every event that writes to the rings has this clock and these members first in its samples. */
#define SAMPLE_BASICS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct perf_record {
	struct perf_ring *ring;
	uint32_t type;
	uint16_t misc;
	uint64_t id; /* of the event that was opened, even in a child that inherited it */
	pid_t pid, tid;
	uint64_t time;
	const void *body; /* what follows these members; lent until the next record */
	size_t size;
};

struct perf_event_attr perf_attributes(uint32_t type, uint64_t config);

/* Returns a descriptor or a negative errno. */
int perf_open(const struct perf_event_attr *attributes, pid_t tid, int cpu);

/* Fails with the cause of, and the way out of, an errno that any event may meet. */
int perf_explain(int code, const char *what, struct error *err);

/*
 * Adds the rings to `epoll_fd`. If `may_shrink`, hits get smaller rings where locked memory is
 * short.
 */
int perf_rings_open(struct perf_rings *rings, uint64_t size, bool may_shrink, int epoll_fd,
		    struct error *err);
void perf_rings_close(struct perf_rings *rings);

/*
 * A round gives the records that were stamped before it began. A thread's earlier records are then
 * all in sight, whichever CPUs it ran on.
 */
void perf_rings_begin(struct perf_rings *rings);
bool perf_rings_peek(struct perf_rings *rings, struct perf_record *out);
void perf_rings_skip(struct perf_rings *rings);
void perf_rings_end(struct perf_rings *rings);

/* Whether the ring is empty now, and not only as far as the round goes. */
bool perf_ring_is_empty(const struct perf_ring *ring);
