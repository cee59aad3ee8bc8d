#include "spans.h"

#include <stdlib.h>
#include <string.h>

/* The kernel may time the two probes on one entry apart; the other mechanisms time them once. */
#define UPROBE_SKEW_NS 50000

struct lane *spans_lane(struct spans *spans, const struct sdtrace_event *event, const void *key,
			size_t key_size)
{
	struct table *lanes =
		table_obtain(&spans->processes, &event->pid, sizeof(event->pid), sizeof(*lanes));
	struct lane *lane = table_obtain(lanes, key, key_size, sizeof(*lane));

	lane->pid = event->pid;
	lane->tid = event->tid;
	lane->last_time = event->time;
	return lane;
}

struct lane *spans_find_lane(const struct spans *spans, pid_t pid, const void *key, size_t key_size)
{
	const struct table *lanes = table_get(&spans->processes, &pid, sizeof(pid));

	return lanes ? table_get(lanes, key, key_size) : NULL;
}

void spans_push(struct spans *spans, struct lane *lane, const struct sdtrace_event *event,
		const struct record *record)
{
	if (lane->depth == SPANS_MAX_DEPTH)
		spans_unwind(spans, lane, 0);
	if (lane->depth == lane->capacity) {
		lane->capacity = 2 * lane->capacity + 1;
		lane->spans = resize(lane->spans, lane->capacity, sizeof(*lane->spans));
	}
	lane->spans[lane->depth++] = span_begun_by(event, record_copy(record));
}

void lane_pop(struct lane *lane)
{
	free(lane->spans[--lane->depth].start);
}

void spans_unwind(struct spans *spans, struct lane *lane, size_t depth)
{
	while (lane->depth > depth) {
		spans->abandon(spans->context, lane);
		lane_pop(lane);
	}
}

static void clear_lanes(struct spans *spans, struct table *lanes)
{
	struct lane *lane;

	for (size_t at = 0; (lane = table_next(lanes, &at));) {
		spans_unwind(spans, lane, 0);
		free(lane->spans);
	}
	table_free(lanes);
}

void spans_clear(struct spans *spans)
{
	struct table *lanes;

	for (size_t at = 0; (lanes = table_next(&spans->processes, &at));)
		clear_lanes(spans, lanes);
	table_free(&spans->processes);
}

void spans_take_event(struct spans *spans, const struct sdtrace_event *event)
{
	bool is_loss = event->type == SDTRACE_EVENT_LOST;
	struct table *lanes = table_get(&spans->processes, &event->pid, sizeof(event->pid));
	struct lane *lane;

	if (is_loss && !event->pid) {
		spans_clear(spans);
	} else if (lanes && is_loss) {
		for (size_t at = 0; (lane = table_next(lanes, &at));)
			if (!event->tid || lane->tid == event->tid)
				spans_unwind(spans, lane, 0);
	} else if (lanes &&
		   (event->type == SDTRACE_EVENT_EXEC || event->type == SDTRACE_EVENT_EXIT)) {
		clear_lanes(spans, lanes);
		table_remove(&spans->processes, &event->pid, sizeof(event->pid));
	}
}

const char *function_of(const struct sdtrace_site *site)
{
	return strchr(site->name, ':') + 1;
}

size_t marker_stem(const char *name)
{
	size_t length = strlen(name);

	while (length && !strchr(":_-", name[length - 1]))
		length--;
	while (length && strchr(":_-", name[length - 1]))
		length--;
	return length;
}

const char *marker_suffix(const char *name)
{
	name += marker_stem(name);
	return name + strspn(name, ":_-");
}

bool span_is_call_of(const struct span *span, const struct sdtrace_event *event)
{
	uint64_t skew = span->site->mechanism == SDTRACE_SITE_UPROBE ? UPROBE_SKEW_NS : 0;

	if (span->site->kind != SDTRACE_KIND_ENTRY || span->call_key != event->call_key ||
	    strcmp(function_of(span->site), function_of(event->site)) != 0)
		return false;
	/* After an exception, the next call in that frame may be one that the filter hid. */
	return !span->probe->has_filter || !event->has_duration ||
	       event->time - event->duration <= span->time + skew;
}
