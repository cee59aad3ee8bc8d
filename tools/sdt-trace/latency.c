#include "latency.h"

#include <stdlib.h>

/* The kernel may time the two probes on one entry apart; the other mechanisms time them once. */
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
	const struct probe_spec *probe = event->user;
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
	const struct probe_spec *probe = event->user;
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
	const struct probe_spec *probe = event->user;

	return probe->start->is_call ? pair_by_frame(latency, event, record, duration)
				     : pair_by_id(latency, event, record, duration);
}

static void make_site_key(struct buffer *key, const struct sdtrace_site *site)
{
	key->size = 0;
	buffer_add(key, &site->file_offset, sizeof(site->file_offset));
	buffer_add(key, site->file, strlen(site->file) + 1);
	/* Two functions can share an instruction, where one is inlined or is a tail call. */
	buffer_add_text(key, site->name);
}

static const struct sdtrace_site *common_site(const struct probe_spec *start,
					      const struct probe_spec *end)
{
	const struct sdtrace_site *site;
	struct table starts = {0};
	struct buffer key = {0};

	for (size_t i = 0; (site = sdtrace_probe_site(start->handle, i)); i++) {
		make_site_key(&key, site);
		if (!site->auxiliary)
			table_obtain(&starts, key.data, key.size, 1);
	}
	for (size_t i = 0; (site = sdtrace_probe_site(end->handle, i)); i++) {
		make_site_key(&key, site);
		if (!site->auxiliary && table_get(&starts, key.data, key.size))
			break;
	}
	table_free(&starts);
	buffer_free(&key);
	return site;
}

bool latency_check_pairs(const struct probes *probes)
{
	for (size_t i = 0; i < probes->count; i++) {
		const struct probe_spec *end = &probes->items[i], *start = end->start;

		/* Filters can tell a start from an end at one site, as with a change of state. */
		if (!start || start == end || end->implied || start->has_filter || end->has_filter)
			continue;

		const struct sdtrace_site *site = common_site(start, end);

		if (site) {
			report("%s--latency has the same probe as a start and as its end: both "
			       "match "
			       "%s in %s; name two places, or tell them apart with filters",
			       end->origin, site->name, site->file);
			return false;
		}
	}
	return true;
}

void latency_free(struct latency *latency)
{
	pairing_clear(&latency->pairing);
	for (size_t i = 0; i < latency->pair_count; i++)
		free(latency->pairs[i].id);
	free(latency->pairs);
	free(latency->disagreement);
}
