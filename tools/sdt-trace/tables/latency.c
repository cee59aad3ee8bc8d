#include "sdt-trace/tables/latency.h"

#include <stdlib.h>

/*
 * Two kernel uprobes on one entry may get times this far apart. The other mechanisms read the clock
 * once for both.
 */
#define UPROBE_SKEW_NS 50000

static void count_unmatched(void *context, const struct open_span *open)
{
	struct latency *latency = context;

	(void)open;
	latency->unmatched++;
}

void latency_init(struct latency *latency, size_t probe_count)
{
	*latency = (struct latency){.pairs = allocate(probe_count, sizeof(*latency->pairs)),
				    .pair_count = probe_count};
	pairing_init(&latency->pairing, count_unmatched, latency);
}

static bool span_is_call_of(const struct span *span, const struct sdtrace_event *event)
{
	uint64_t skew = span->site->mechanism == SDTRACE_SITE_UPROBE ? UPROBE_SKEW_NS : 0;

	/* After an exception, the next call in that frame may be one that the filter hid. */
	return !span->probe->has_filter ||
	       event->time - event->duration - event->stopped <= span->time + skew;
}

/* A call is known by its frame and not its thread, which a coroutine may change on the way. */
static struct open_span *pair_by_frame(struct latency *latency, const struct sdtrace_event *event,
				       const struct record *record, uint64_t *duration)
{
	const struct probe *probe = event->user;
	struct scope scope = {.pair = &latency->pairs[probe->start->index],
			      .call_key = event->call_key,
			      .function = function_of(event->site)};
	struct open_span *open = pairing_latest(&latency->pairing, &scope, event->pid);
	bool is_entry = probe == probe->start;

	if (open && !is_entry && event->has_duration && span_is_call_of(&open->span, event)) {
		*duration = event->duration;
		return open;
	}
	if (open) {
		latency->unmatched++;
		pairing_remove(&latency->pairing, open);
	} else if (!is_entry) {
		/* The return of a call that the filter rejected is no stray. */
		latency->unmatched += !(probe->start->has_filter && event->has_duration);
	}
	if (is_entry)
		pairing_open(&latency->pairing, &scope, event, record);
	return NULL;
}

static struct open_span *pair_by_id(struct latency *latency, const struct sdtrace_event *event,
				    const struct record *record, uint64_t *duration)
{
	const struct probe *probe = event->user;
	struct scope scope = {.pair = &latency->pairs[probe->start->index], .tid = event->tid};

	if (probe == probe->start) {
		pairing_open(&latency->pairing, &scope, event, record);
		return NULL;
	}

	struct open_span *open = pairing_end(&latency->pairing, &scope, event, record);

	if (open) {
		*duration = event->time - open->span.time;
		return open;
	}
	latency->unmatched++;
	open = pairing_latest(&latency->pairing, &scope, event->pid);

	const struct value *different = open ? span_disagreement(&open->span, probe, record) : NULL;

	if (different && !latency->disagreement)
		latency->disagreement = print_text("%s", different->name);
	return NULL;
}

struct open_span *latency_take_hit(struct latency *latency, const struct sdtrace_event *event,
				   const struct record *record, uint64_t *duration)
{
	const struct probe *probe = event->user;

	return probe->start->is_call ? pair_by_frame(latency, event, record, duration)
				     : pair_by_id(latency, event, record, duration);
}

void latency_free(struct latency *latency)
{
	pairing_clear(&latency->pairing);
	for (size_t i = 0; i < latency->pair_count; i++)
		free(latency->pairs[i].id);
	free(latency->pairs);
	free(latency->disagreement);
}
