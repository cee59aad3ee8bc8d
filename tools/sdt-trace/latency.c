#include "latency.h"

#include <stdlib.h>

static void count_unmatched(void *context, struct lane *lane)
{
	struct latency *latency = context;

	(void)lane;
	latency->unmatched++;
}

void latency_init(struct latency *latency)
{
	*latency = (struct latency){.spans = {.abandon = count_unmatched, .context = latency}};
}

static struct record *take_start(struct lane *lane)
{
	return lane->spans[--lane->depth].start;
}

/* A call is known by its frame and not its thread, which a coroutine may change on the way. */
static struct record *pair_by_frame(struct latency *latency, const struct sdtrace_event *event,
				    const struct record *record, uint64_t *duration)
{
	const struct probe *probe = event->user;
	struct buffer *key = &latency->key;

	key->size = 0;
	buffer_add(key, &probe->start->index, sizeof(probe->index));
	buffer_add(key, &event->call_key, sizeof(event->call_key));
	buffer_add(key, function_of(event->site), strlen(function_of(event->site)) + 1);

	struct lane *lane = spans_lane(&latency->spans, event, key->data, key->size);

	if (probe == probe->start) {
		spans_unwind(&latency->spans, lane, 0);
		spans_push(&latency->spans, lane, event, record);
		return NULL;
	}
	if (lane->depth && event->has_duration && span_is_call_of(lane_top(lane), event)) {
		*duration = event->duration;
		return take_start(lane);
	}
	/* The return of a call that the filter rejected is no stray. */
	latency->unmatched += !lane->depth && !(probe->start->has_filter && event->has_duration);
	spans_unwind(&latency->spans, lane, 0);
	return NULL;
}

static struct record *pair_by_nesting(struct latency *latency, const struct sdtrace_event *event,
				      const struct record *record, uint64_t *duration)
{
	const struct probe *probe = event->user;
	uint64_t key = (uint64_t)probe->start->index << 32 | (uint32_t)event->tid;
	struct lane *lane = spans_lane(&latency->spans, event, &key, sizeof(key));
	const struct value *different = NULL;

	if (probe == probe->start) {
		spans_push(&latency->spans, lane, event, record);
		return NULL;
	}
	for (size_t depth = lane->depth; depth; depth--) {
		different = span_disagreement(&lane->spans[depth - 1], probe, record);
		if (!different) {
			spans_unwind(&latency->spans, lane, depth);
			*duration = event->time - lane_top(lane)->time;
			return take_start(lane);
		}
	}
	if (different && !latency->disagreement)
		latency->disagreement = print_text("%s", different->name);
	latency->unmatched++;
	return NULL;
}

struct record *latency_take_hit(struct latency *latency, const struct sdtrace_event *event,
				const struct record *record, uint64_t *duration)
{
	const struct probe *probe = event->user;

	return probe->start->is_call ? pair_by_frame(latency, event, record, duration)
				     : pair_by_nesting(latency, event, record, duration);
}

void latency_free(struct latency *latency)
{
	spans_clear(&latency->spans);
	buffer_free(&latency->key);
	free(latency->disagreement);
}
