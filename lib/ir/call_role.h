/*
 * The part that a site plays in following calls. Backends carry it along without looking; the
 * reader uses it, and the site's own fields, to turn records into entries and returns.
 *
 * The own fields come last in the plan: the frame; with a moving stack, its goroutine and that
 * one's stack top; with a guard, the value to test; for GUARD_OUTSIDE, the pc; and at a
 * ROLE_DEPARTURE that the backend follows, an enum return_state. A ROLE_RETURNED has the frame, the
 * address that was last returned to, and the pc. An entry may end with its return address, which
 * tells a tail call's callee from a later call in the same frame.
 */
#pragma once

#include "base/range.h"

#define FLOW_MAX_PARTS 4

/* Sites at one address fire in this order. */
enum __attribute__((packed)) flow_role {
	ROLE_RETURNED = -4, /* a return address, at which a tail call that was followed ends */
	ROLE_ENTRY,
	ROLE_ENTRY_OR_LOOP, /* an entry, unless a ROLE_LOOP has just come back to it */
	ROLE_CALL,	    /* an entry that is only recorded to pair it with its return */
	ROLE_HIT,	    /* 0: just an event */
	ROLE_LOOP,	    /* a jump back to the function's entry */
	ROLE_TAIL,	    /* a tail call to the entry of `target` */
	ROLE_TAIL_INSIDE,   /* a jump to somewhere in `target` */
	ROLE_DEPARTURE,	    /* a tail call to code that is only known as it happens */
	ROLE_RETURN,
	ROLE_CALLER, /* it leads to a ROLE_RETURNED, so no call runs below this frame */
	ROLE_CHOICE, /* an IFUNC's resolver returns; the own fields are its result and the pc */
};

/* The condition under which a hit of the site means what its role says. */
enum __attribute__((packed)) flow_guard {
	GUARD_NONE,
	GUARD_TAKEN, /* the conditional branch there is taken */
	GUARD_NOT_TAKEN,
	GUARD_OUTSIDE, /* the jump goes outside `parts` */
};

/* All addresses are link addresses. */
struct flow {
	enum flow_role role;
	enum flow_guard guard;
	uint8_t own_fields;	     /* how many of the plan's last fields are for pairing */
	bool moving_stack : 1;	     /* the function is Go's, whose stack can move during a call */
	bool has_goroutine_id : 1;   /* the last own field is the goroutine's id */
	bool has_return_address : 1; /* the last own field is the return address */
	bool can_be_followed : 1; /* a ROLE_DEPARTURE has its return address where a callee would */
	bool is_subject : 1; /* the probe names this function; it is not just reached by tail calls
			      */
	bool candidate_only : 1; /* the site is of no use unless `resolver` chooses the function */
	uint32_t test;		 /* the branch's condition, in the architecture's terms */
	uint32_t group;		 /* a probe's sites only pair up within one group */
	uint32_t copy;	/* which of its function's inlined copies the site is of, from 1; or 0 */
	int32_t order;	/* ranks an inlined copy's site at its address; see flow_compare() */
	uint64_t scope; /* stands for the group and its file */
	uint64_t function;
	uint64_t target;   /* at a ROLE_DEPARTURE, a function whose fields the group has */
	uint64_t resolver; /* the IFUNC by which the probe names the function, or 0 */
	struct code_range
		*parts; /* FLOW_MAX_PARTS for GUARD_OUTSIDE, which the site owns; or NULL */
};

/* Tests GUARD_OUTSIDE. A jump to the function's own start is a tail call of itself. */
static inline bool flow_stays_inside(const struct flow *flow, uint64_t target_link_address)
{
	for (size_t i = 0; i < FLOW_MAX_PARTS; i++)
		if (code_range_has(&flow->parts[i], target_link_address))
			return target_link_address != flow->function;
	return false;
}

/* Whether the site is where a real function begins, returns or makes a tail call. */
static inline bool flow_is_frameless(const struct flow *flow)
{
	return !flow->copy && (flow->role == ROLE_RETURN || flow->role == ROLE_TAIL ||
			       (flow->role == ROLE_DEPARTURE && flow->can_be_followed) ||
			       (flow->role >= ROLE_ENTRY && flow->role <= ROLE_CALL));
}

static inline bool flow_is_in_caller(const struct flow *flow)
{
	return flow->role == ROLE_RETURNED || flow->role == ROLE_CALLER;
}

/*
 * The order in which sites at one address fire. Inlined calls that ended with the instruction
 * before have a negative `order`. Those that begin here follow the entry of the function that holds
 * them.
 */
static inline int flow_compare(const struct flow *a, const struct flow *b)
{
	const struct flow *flows[] = {a, b};
	int places[2];

	for (size_t i = 0; i < 2; i++) {
		const struct flow *flow = flows[i];

		places[i] = flow->order < 0   ? 2 * ROLE_RETURNED + 1
			    : flow->order > 0 ? 2 * ROLE_CALL + 1
					      : 2 * flow->role;
	}
	if (places[0] != places[1])
		return COMPARE(places[0], places[1]);
	return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a->role, b->role);
}

/* Whether a site's records are never events by themselves. */
static inline bool flow_is_auxiliary(const struct flow *flow)
{
	if (flow->role == ROLE_RETURN || flow->role == ROLE_DEPARTURE)
		return !flow->is_subject;
	return flow->role != ROLE_HIT && flow->role != ROLE_ENTRY &&
	       flow->role != ROLE_ENTRY_OR_LOOP;
}

/* Whether a site's records and its events can differ in number. */
static inline bool flow_is_paired(const struct flow *flow)
{
	return flow->resolver || (flow->role != ROLE_HIT && flow->role != ROLE_ENTRY);
}
