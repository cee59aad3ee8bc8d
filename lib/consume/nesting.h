/*
 * Which call runs inside which. calls.h says which entry a return belongs to; this keeps each
 * thread's or goroutine's open calls in order, and tells when one leaves that order without a
 * return. nesting.c says how.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "sdtrace.h"

/* Where a record was made. */
struct call_place {
	uint64_t frame;		 /* lower for a callee; in Go, from the top of the stack */
	uint64_t function;	 /* a key for the function and its file */
	uint64_t return_address; /* at an entry, if it is known; or 0 */
	uint64_t goroutine;	 /* the address of its descriptor, or 0 */
	uint64_t goroutine_id;	 /* at an entry, if the runtime's number for it is known; or 0 */
	uint64_t argument;	 /* the first field of a witness; or 0 */
	bool is_inlined;	 /* it shares the frame of the function around it */
};

/* A tail call keeps the return address. 0 stands for one that is not known. */
static inline bool may_be_same_return(uint64_t a, uint64_t b)
{
	return a == b || !a || !b;
}

struct nesting_change {
	enum sdtrace_event_type type;
	pid_t pid, tid;
	uint64_t time;
	uint64_t call_id;
	uint64_t goroutine;
};

/* All zeroes is ready for use. */
struct nesting {
	struct map processes; /* by pid */
	uint64_t last_call_id;
	size_t probes_seen;
	uint64_t last_goroutine_id; /* made up here, where the runtime's is not known */
	bool out_of_memory;

	/* Events that are due before the next hit. */
	VEC(struct nesting_change) changes;
	size_t changes_told;
	struct sdtrace_event event;
};

/*
 * These two take a hit, and set its call_id and goroutine. A call begins with its entry, or with
 * the record by which a probe on returns sees it begin, whichever comes first.
 */
void nesting_enter(struct nesting *nesting, const struct call_place *place,
		   struct sdtrace_event *hit);
void nesting_return(struct nesting *nesting, const struct call_place *place,
		    struct sdtrace_event *hit);

/* The frame's calls go on in a tail call: of that function, or of any if it is 0. */
void nesting_jump(struct nesting *nesting, const struct call_place *place,
		  const struct sdtrace_event *hit, uint64_t function);

/* The frame's caller is running, so no call is left in it. */
void nesting_leave(struct nesting *nesting, const struct call_place *place,
		   const struct sdtrace_event *hit);

/* A filter has rejected this return, so its call has no end. */
void nesting_hide_return(struct nesting *nesting, const struct sdtrace_event *hit);

/* Forgets a thread's calls after a loss, an exec or an exit, with no event. An id of 0 is all. */
void nesting_forget(struct nesting *nesting, pid_t pid, pid_t tid);

/*
 * Puts the next change in nesting->event. After the last, it empties the queue and returns false.
 */
bool nesting_next(struct nesting *nesting);

void nesting_free(struct nesting *nesting);
