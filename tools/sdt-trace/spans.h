/* What has started and not yet ended, by process and thread. All zeroes is empty. */
#pragma once

#include "probes.h"
#include "record.h"
#include "table.h"

#define SPANS_MAX_DEPTH 16384

struct span {
	struct record *start; /* owned */
	const struct probe *probe;
	const struct sdtrace_site *site;
	uint64_t time;
	uint64_t call_key;
	bool has_overtaken;	/* as it closes: spans that began after it are still open */
	struct open_span *open; /* in a lane, a marker's span as its pairing knows it; else NULL */
};

static inline struct span span_begun_by(const struct sdtrace_event *event, struct record *start)
{
	return (struct span){.start = start,
			     .probe = event->user,
			     .site = event->site,
			     .time = event->time,
			     .call_key = event->call_key};
}

/* Spans that nest, outermost first. */
struct lane {
	pid_t pid, tid;
	struct span *spans;
	size_t depth;
	size_t capacity;
	uint64_t last_time; /* of its latest hit */
	uint64_t ended_key; /* of calls that were closed before their own return came, or 0 */
};

struct spans {
	struct table processes;
	/* Told of each span that goes without its end, innermost first, while it is still the top.
	 */
	void (*abandon)(void *context, struct lane *lane);
	void *context;
};

/* The lane that `key` names in the event's process. It lives until the process is cleared. */
struct lane *spans_lane(struct spans *spans, const struct sdtrace_event *event, const void *key,
			size_t key_size);

/* The same without a hit, or NULL if there is none. */
struct lane *spans_find_lane(const struct spans *spans, pid_t pid, const void *key,
			     size_t key_size);

/* A lane that is full is given up: most of it must be starts that never end. */
void spans_push(struct spans *spans, struct lane *lane, const struct sdtrace_event *event,
		const struct record *record);

static inline struct span *lane_top(const struct lane *lane)
{
	return &lane->spans[lane->depth - 1];
}

void lane_pop(struct lane *lane);

/* Abandons spans until `depth` are left. */
void spans_unwind(struct spans *spans, struct lane *lane, size_t depth);

/* Abandons what a loss, an exec or an exit leaves without a certain end. */
void spans_take_event(struct spans *spans, const struct sdtrace_event *event);

/* Abandons all, and leaves it empty. */
void spans_clear(struct spans *spans);

/* Whether an entry is that of the call which this return ends. */
bool span_is_call_of(const struct span *span, const struct sdtrace_event *event);

/* "malloc" for a site named "uprobe:malloc" or "uretprobe:malloc". */
const char *function_of(const struct sdtrace_site *site);

/* The length of what a span's two markers have in common: "python:gc" of "python:gc__start". */
size_t marker_stem(const char *name);

/* The last word of a marker's name: "start" of "python:gc__start". */
const char *marker_suffix(const char *name);
