#include "nest.h"

#include <stdlib.h>

#include "format.h"

static const struct {
	const char *start, *end;
} suffixes[] = {{"entry", "return"}, {"start", "done"}, {"begin", "end"}, {"start", "end"}};

enum role {
	ROLE_UNKNOWN,
	ROLE_POINT,
	ROLE_START,
	ROLE_END,
};

struct marker {
	enum role role;
	struct pair *pair; /* which it shares with its partners */
};

static void learn_new_sites(struct printer *printer)
{
	const struct probes *probes = printer->probes;
	struct nest *nest = &printer->nest;
	const struct sdtrace_site *site;

	if (!nest->sites_seen)
		nest->sites_seen = allocate(probes->count, sizeof(*nest->sites_seen));
	for (size_t i = 0; i < probes->count && !probes->items[i].raise_only; i++)
		for (; (site = sdtrace_probe_site(probes->items[i].handle, nest->sites_seen[i]));
		     nest->sites_seen[i]++)
			if (site->kind == SDTRACE_KIND_MARKER)
				table_obtain(&nest->markers, site->name, strlen(site->name), 1);
}

/* Whether `name` ends in `own`, and the same with `other` in its place is traced too. */
static bool has_partner(struct printer *printer, const char *name, const char *own,
			const char *other)
{
	struct buffer *key = &printer->scratch;

	if (strcmp(marker_suffix(name), own) != 0)
		return false;
	key->size = 0;
	buffer_add(key, name, strlen(name) - strlen(own));
	buffer_add_text(key, other);
	return table_get(&printer->nest.markers, key->data, key->size);
}

static enum role find_role(struct printer *printer, const char *name)
{
	learn_new_sites(printer);
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (has_partner(printer, name, suffixes[i].start, suffixes[i].end))
			return ROLE_START;
		if (has_partner(printer, name, suffixes[i].end, suffixes[i].start))
			return ROLE_END;
	}
	return ROLE_POINT;
}

/* An `end` may follow a `start` or a `begin`, so only `entry` and `return` are a pair apart. */
static struct pair *find_pair(struct printer *printer, const char *name)
{
	const char *suffix = marker_suffix(name);
	bool is_call = !strcmp(suffix, "entry") || !strcmp(suffix, "return");
	struct buffer *key = &printer->scratch;

	key->size = 0;
	buffer_add(key, &is_call, sizeof(is_call));
	buffer_add(key, name, marker_stem(name));
	return table_obtain(&printer->nest.pairs, key->data, key->size, sizeof(struct pair));
}

static const struct marker *marker_of(struct printer *printer, const struct sdtrace_site *site)
{
	uintptr_t key = (uintptr_t)site;
	struct marker *marker =
		table_obtain(&printer->nest.roles, &key, sizeof(key), sizeof(*marker));

	if (marker->role == ROLE_UNKNOWN)
		*marker = (struct marker){find_role(printer, site->name),
					  find_pair(printer, site->name)};
	return marker;
}

static struct ending ending_at(const struct span *span, const struct sdtrace_event *event,
			       const struct record *record)
{
	return (struct ending){event->tail_call ? ENDING_TAIL_CALL : ENDING_SEEN, event->time,
			       event->has_duration ? event->duration : event->time - span->time,
			       record};
}

static void close_unseen(void *context, struct lane *lane)
{
	struct printer *printer = context;
	const struct span *span = lane_top(lane);

	printer->nest.picture->close(printer, lane,
				     span->end_copy ? &span->end
						    : &(struct ending){.time = lane->last_time});
	if (lane_top(lane)->open)
		pairing_remove(&printer->nest.pairing, lane_top(lane)->open);
}

/* Takes the markers' spans from `depth` on out of the lane. They stay open, and calls stay in it.
 */
static void detach_markers(struct printer *printer, struct lane *lane, size_t depth)
{
	size_t kept = depth;

	for (size_t i = depth; i < lane->depth; i++) {
		if (lane->spans[i].open) {
			if (kept == i && printer->nest.picture->before_detach)
				printer->nest.picture->before_detach(printer);
			lane->spans[i].open->is_nested = false;
			free(lane->spans[i].start);
		} else {
			lane->spans[kept++] = lane->spans[i];
		}
	}
	lane->depth = kept;
}

/* The calls from `depth` on are over, but a marker's span may outlast the call that began it. */
static void unwind_calls(struct printer *printer, struct lane *lane, size_t depth)
{
	while (lane->depth > depth) {
		if (lane_top(lane)->open)
			detach_markers(printer, lane, lane->depth - 1);
		else
			spans_unwind(&printer->nest.spans, lane, lane->depth - 1);
	}
}

/* `event` and `record` are NULL if the end was not seen. */
static void close_marker(struct printer *printer, const struct open_span *open,
			 const struct sdtrace_event *event, const struct record *record)
{
	struct nest *nest = &printer->nest;
	struct lane *lane = spans_find_lane(&nest->spans, open->pid, open->tid);

	if (open->is_nested) {
		size_t depth = lane->depth;

		while (lane->spans[depth - 1].open != open)
			depth--;

		bool overtakes = depth < lane->depth;

		detach_markers(printer, lane, depth);
		if (lane->depth == depth) {
			lane_top(lane)->has_overtaken = overtakes;

			struct ending end = event ? ending_at(lane_top(lane), event, record)
						  : (struct ending){.time = lane->last_time};

			nest->picture->close(printer, lane, &end);
			lane_pop(lane);
			return;
		}
		/* It ends within a call that began after it. */
		detach_markers(printer, lane, depth - 1);
	}
	nest->picture->close_detached(printer, lane, open, event, record);
}

static void close_marker_unseen(void *context, const struct open_span *open)
{
	close_marker(context, open, NULL, NULL);
}

void nest_init(struct printer *printer)
{
	struct nest *nest = &printer->nest;

	*nest = (struct nest){.spans = {.abandon = close_unseen, .context = printer}};
	pairing_init(&nest->pairing, close_marker_unseen, printer);
}

/* How many spans of the lane are around the call, and it too; 0 if it is not there. */
static size_t depth_of_call(const struct lane *lane, uint64_t call_id)
{
	size_t depth = call_id ? lane->depth : 0;

	while (depth && lane->spans[depth - 1].call_id != call_id)
		depth--;
	return depth;
}

/* Closes the innermost calls whose returns have come. */
static void close_returned(struct printer *printer, struct lane *lane)
{
	size_t depth = lane->depth;

	for (size_t i = depth; i > 0 && (lane->spans[i - 1].open || lane->spans[i - 1].end_copy);
	     i--)
		if (lane->spans[i - 1].end_copy)
			depth = i - 1;
	unwind_calls(printer, lane, depth);
}

static bool close_call(struct printer *printer, struct lane *lane,
		       const struct sdtrace_event *event, const struct record *record)
{
	size_t depth = depth_of_call(lane, event->call_id);

	if (!depth)
		return false;
	detach_markers(printer, lane, depth);

	struct span *span = &lane->spans[depth - 1];

	span->end = ending_at(span, event, record);
	if (depth < lane->depth) {
		span->end.record = span->end_copy = record_copy(record);
		return true;
	}
	printer->nest.picture->close(printer, lane, &span->end);
	lane_pop(lane);
	close_returned(printer, lane);
	return true;
}

/* A lane that is full is given up: most of it must be starts that never end. */
static void push(struct printer *printer, struct lane *lane, const struct sdtrace_event *event,
		 const struct record *record, struct open_span *open)
{
	struct span span = span_begun_by(event, record_copy(record));

	if (lane->depth >= SPANS_MAX_DEPTH)
		unwind_calls(printer, lane, 0);
	span.open = open;
	lane_push(lane, &span);
	if (open)
		open->is_nested = true;
	printer->nest.picture->open(printer, lane);
}

/* Returns whether the hit opens or closes a span. */
static bool take_marker(struct printer *printer, struct lane *lane,
			const struct sdtrace_event *event, const struct record *record)
{
	const struct marker *marker = marker_of(printer, event->site);
	struct scope scope = {.pair = marker->pair, .tid = event->tid};
	struct pairing *pairing = &printer->nest.pairing;

	if (marker->role == ROLE_START) {
		push(printer, lane, event, record, pairing_open(pairing, &scope, event, record));
		return true;
	}

	struct open_span *open =
		marker->role == ROLE_END ? pairing_end(pairing, &scope, event, record) : NULL;

	if (!open)
		return false;
	close_marker(printer, open, event, record);
	pairing_remove(pairing, open);
	return true;
}

void nest_hit(struct printer *printer, const struct picture *picture,
	      const struct sdtrace_event *event, const struct record *record)
{
	const struct probe_spec *probe = event->user;
	struct nest *nest = &printer->nest;
	struct lane *lane = spans_lane(&nest->spans, event);
	bool is_drawn = false;

	nest->picture = picture;
	if (event->site->kind == SDTRACE_KIND_ENTRY) {
		push(printer, lane, event, record, NULL);
		is_drawn = true;
	} else if (event->site->kind == SDTRACE_KIND_RETURN) {
		is_drawn = close_call(printer, lane, event, record);
	} else if (event->site->kind == SDTRACE_KIND_MARKER) {
		is_drawn = take_marker(printer, lane, event, record);
	}
	if (!is_drawn && !probe->implied)
		picture->point(printer, lane, event, record);
	if (lane->goroutine && !lane->depth)
		spans_drop_lane(&nest->spans, lane);
}

static void take_change(struct printer *printer, const struct sdtrace_event *event)
{
	struct nest *nest = &printer->nest;
	struct lane *lane = spans_lane(&nest->spans, event);

	if (spans_resume(&nest->spans, lane, event->call_id)) {
		lane_top(lane)->resumed_at = event->time;
		if (event->type == SDTRACE_EVENT_RESUME)
			nest->picture->open(printer, lane);
		else
			lane_pop(lane);
		return;
	}

	size_t depth = depth_of_call(lane, event->call_id);

	if (depth && event->type == SDTRACE_EVENT_SUSPEND) {
		unwind_calls(printer, lane, depth);
		nest->picture->close(
			printer, lane,
			&(struct ending){.kind = ENDING_SUSPENDED, .time = event->time});
		spans_suspend(&nest->spans, lane);
	} else if (depth) {
		unwind_calls(printer, lane, depth - 1);
	}
	close_returned(printer, lane);
}

void nest_take_event(struct printer *printer, const struct sdtrace_event *event)
{
	struct nest *nest = &printer->nest;

	if (event->call_id)
		take_change(printer, event);
	spans_take_event(&nest->spans, event);
	pairing_take_event(&nest->pairing, event);
}

void nest_finish(struct nest *nest)
{
	struct pair *pair;

	spans_clear(&nest->spans);
	pairing_clear(&nest->pairing);
	for (size_t at = 0; (pair = table_next(&nest->pairs, &at));)
		free(pair->id);
	table_free(&nest->pairs);
	table_free(&nest->roles);
	table_free(&nest->markers);
	free(nest->sites_seen);
}
