/* What has started and not yet ended, by process and thread. All zeroes is empty. */
#pragma once

#include "probes.h"
#include "record.h"
#include "table.h"

#define SPANS_MAX_DEPTH 16384

enum ending_kind {
	ENDING_UNSEEN,
	ENDING_SEEN,
	ENDING_TAIL_CALL, /* that cannot be followed */
	ENDING_SUSPENDED, /* it may go on later */
};

struct ending {
	enum ending_kind kind;
	uint64_t time;
	uint64_t duration; /* these two if it was seen */
	const struct record *record;
};

struct span {
	struct record *start; /* owned */
	const struct probe_spec *probe;
	const struct sdtrace_site *site;
	uint64_t time;
	uint64_t call_id;
	uint64_t resumed_at;	 /* or 0 */
	struct ending end;	 /* of a call whose return has come before its callee's */
	struct record *end_copy; /* owned */
	bool has_overtaken;	 /* as it closes: spans that began after it are still open */
	struct open_span *open;	 /* in a lane, a marker's span as its pairing knows it; else NULL */
};

static inline struct span span_begun_by(const struct sdtrace_event *event, struct record *start)
{
	return (struct span){.start = start,
			     .probe = event->user,
			     .site = event->site,
			     .time = event->time,
			     .call_id = event->call_id};
}

static inline uint64_t span_shown_at(const struct span *span)
{
	return span->resumed_at ? span->resumed_at : span->time;
}

/* Spans that nest, outermost first. */
struct lane {
	pid_t pid, tid;
	uint64_t goroutine; /* or 0 for the lane of a thread */
	struct span *spans;
	size_t depth;
	size_t capacity;
	uint64_t last_time; /* of its latest hit */
};

struct spans {
	struct table processes;
	/* Told of each span that goes without its end, innermost first, while it is still the top.
	 */
	void (*abandon)(void *context, struct lane *lane);
	void *context;
};

/* The lane of the event's goroutine, or else its thread. It lives until the process is cleared. */
struct lane *spans_lane(struct spans *spans, const struct sdtrace_event *event);

/* A thread's lane, or NULL if there is none. */
struct lane *spans_find_lane(const struct spans *spans, pid_t pid, pid_t tid);

/* Frees the lane of a goroutine, which is empty. A server has new goroutines for ever. */
void spans_drop_lane(struct spans *spans, struct lane *lane);

/* Takes over what the span owns. */
void lane_push(struct lane *lane, const struct span *span);

static inline struct span *lane_top(const struct lane *lane)
{
	return &lane->spans[lane->depth - 1];
}

void lane_pop(struct lane *lane);

/* Moves the lane's top span aside, and back on a lane. False if no call of that id is there. */
void spans_suspend(struct spans *spans, struct lane *lane);
bool spans_resume(struct spans *spans, struct lane *lane, uint64_t call_id);

/* Abandons spans until `depth` are left. */
void spans_unwind(struct spans *spans, struct lane *lane, size_t depth);

/* Abandons what a loss, an exec or an exit leaves without a certain end. */
void spans_take_event(struct spans *spans, const struct sdtrace_event *event);

/* Abandons all, and leaves it empty. */
void spans_clear(struct spans *spans);

/* "malloc" for a site named "uprobe:malloc" or "uretprobe:malloc". */
const char *function_of(const struct sdtrace_site *site);

/* The length of what a span's two markers have in common: "python:gc" of "python:gc__start". */
size_t marker_stem(const char *name);

/* The last word of a marker's name: "start" of "python:gc__start". */
const char *marker_suffix(const char *name);
