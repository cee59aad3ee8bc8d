/* A span that has begun: a call, or a hit that waits for the hit that ends it. */
#pragma once

#include <sys/queue.h>

#include "aggregate/effort.h"
#include "aggregate/hit.h"

/* Why a span is over. */
enum cause {
	CAUSE_END,	 /* its end has come */
	CAUSE_TAIL_CALL, /* one that cannot be followed */
	CAUSE_UNWOUND,	 /* later hits show that it is, as after an exception */
	CAUSE_LOSS,	 /* its end may have been lost */
	CAUSE_LIMIT,	 /* too many are open */
	CAUSE_EXEC,
	CAUSE_EXIT, /* its process has ended, or the trace has */
};

struct ending {
	enum cause cause;
	uint64_t time;
	uint64_t duration; /* this and the hit are set for the first two causes */
	const struct hit *hit;
};

static inline enum sdtrace_span_step ending_step(const struct ending *end)
{
	if (!end->hit)
		return SDTRACE_SPAN_UNSEEN;
	return end->cause == CAUSE_END ? SDTRACE_SPAN_ENDED : SDTRACE_SPAN_TAIL_CALL;
}

/* A hit that a timeline holds back, until it is known whether the span around it is slow. */
struct waiting_point {
	struct hit *hit; /* a block of base/shared.h */
	uint64_t time;
	uint64_t goroutine;
	uint64_t duration;
	bool has_duration;
};

/* A block of base/shared.h, with its start's copy behind it. Events of the span hold it too. */
struct open_span {
	const struct hit *start;
	const struct feed *feed;
	uint64_t time;
	uint64_t goroutine;
	uint64_t call_key;
	uint64_t serial;  /* counts the starts, from 1 */
	uint64_t call_id; /* if the table follows nesting; or 0 */
	size_t size;
	bool is_call;
	bool is_enclosure; /* a call of the function of `under`, which only encloses others */
	bool is_inside;	   /* any other span that `under` lets in; it counts towards `depth` */
	bool is_visible;   /* it takes self time, or in a timeline encloses what follows */
	bool is_kept;	   /* no option has ruled it out so far */
	bool is_suspended;

	/* For pairing.c. */
	bool is_overtaken;
	struct group *group;
	struct same_id *same_id; /* NULL until it is indexed */
	TAILQ_ENTRY(open_span) by_age, in_group, in_same_id;

	/* For lanes.c. */
	struct lane *lane; /* or NULL */
	TAILQ_ENTRY(open_span) in_lane, in_visible;

	union {
		struct {
			uint64_t row_hash;
			uint64_t entered;	 /* its lane's clock as it last came in */
			uint64_t ran;		 /* the time in lanes before that */
			struct effort unclaimed; /* as it last came in; see lanes.c */
			struct effort total, self;
		} timed;
		struct {
			bool is_shown;
			uint32_t depth;
			uint64_t resumed_at; /* or 0 */
			struct ending
				waiting; /* a return that came before its callee's; owns the hit */
			VEC(struct waiting_point) points;
		} drawn;
	};
};

TAILQ_HEAD(span_list, open_span);
