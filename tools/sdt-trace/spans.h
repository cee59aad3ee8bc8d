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
};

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

/*
 * If the two hits each list a field of one name, the end belongs to the start only where the values
 * are equal. Returns the first field of `end` that differs, or NULL.
 */
const struct value *span_disagreement(const struct span *span, const struct probe *end_probe,
				      const struct record *end);

/* Whether an entry is that of the call which this return ends. */
bool span_is_call_of(const struct span *span, const struct sdtrace_event *event);

/* "malloc" for a site named "uprobe:malloc" or "uretprobe:malloc". */
const char *function_of(const struct sdtrace_site *site);
