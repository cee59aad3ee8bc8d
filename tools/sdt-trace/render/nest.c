#include "sdt-trace/render/nest.h"

#include <stdlib.h>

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

static void learn_new_sites(struct nest *nest)
{
	const struct probes *probes = nest->printer->probes;
	const struct sdtrace_site *site;

	if (!nest->sites_seen)
		nest->sites_seen = allocate(probes->count, sizeof(*nest->sites_seen));
	for (size_t i = 0; i < probes->count && !probes->items[i].raise_only; i++)
		for (; (site = sdtrace_probe_site(probes->items[i].handle, nest->sites_seen[i]));
		     nest->sites_seen[i]++)
			if (site->kind == SDTRACE_KIND_MARKER)
				or_exit(bytes_map_obtain(&nest->markers, site->name,
							 strlen(site->name), 0));
}

/* Whether `name` ends in `own`, and the same with `other` in its place is traced too. */
static bool has_partner(struct nest *nest, const char *name, const char *own, const char *other)
{
	struct buffer *key = &nest->key;

	if (strcmp(marker_suffix(name), own) != 0)
		return false;
	key->count = 0;
	buffer_add(key, name, strlen(name) - strlen(own));
	buffer_add_text(key, other);
	return bytes_map_get(&nest->markers, key->items, key->count);
}

static enum role find_role(struct nest *nest, const char *name)
{
	learn_new_sites(nest);
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (has_partner(nest, name, suffixes[i].start, suffixes[i].end))
			return ROLE_START;
		if (has_partner(nest, name, suffixes[i].end, suffixes[i].start))
			return ROLE_END;
	}
	return ROLE_POINT;
}

/*
 * Markers with one stem share a pair, since an `end` may follow a `start` or a `begin`. Only
 * `entry` and `return` have a pair of their own.
 */
static struct pair *find_pair(struct nest *nest, const char *name)
{
	const char *suffix = marker_suffix(name);
	bool is_call = !strcmp(suffix, "entry") || !strcmp(suffix, "return");
	struct buffer *key = &nest->key;

	key->count = 0;
	buffer_add(key, &is_call, sizeof(is_call));
	buffer_add(key, name, marker_stem(name));
	return or_exit(bytes_map_obtain(&nest->pairs, key->items, key->count, sizeof(struct pair)));
}

static const struct marker *marker_of(struct nest *nest, const struct sdtrace_site *site)
{
	struct marker *marker = or_exit(map_obtain(&nest->roles, (uintptr_t)site, sizeof(*marker)));

	if (marker->role == ROLE_UNKNOWN)
		*marker = (struct marker){find_role(nest, site->name), find_pair(nest, site->name)};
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
	struct nest *nest = context;
	const struct span *span = lane_top(lane);

	nest->picture->close(nest->printer, lane,
			     span->end_copy ? &span->end
					    : &(struct ending){.time = lane->last_time});
	if (lane_top(lane)->open)
		pairing_remove(&nest->pairing, lane_top(lane)->open);
}

/* Detaches the markers' spans from `depth` on, which stay open. Calls stay in the lane. */
static void detach_markers(struct nest *nest, struct lane *lane, size_t depth)
{
	size_t kept = depth;

	for (size_t i = depth; i < lane->spans.count; i++) {
		if (lane->spans.items[i].open) {
			if (kept == i && nest->picture->before_detach)
				nest->picture->before_detach(nest->printer);
			lane->spans.items[i].open->is_nested = false;
			free(lane->spans.items[i].start);
		} else {
			lane->spans.items[kept++] = lane->spans.items[i];
		}
	}
	lane->spans.count = kept;
}

/* The calls from `depth` on are over, but a marker's span may outlast the call that began it. */
static void unwind_calls(struct nest *nest, struct lane *lane, size_t depth)
{
	while (lane->spans.count > depth) {
		if (lane_top(lane)->open)
			detach_markers(nest, lane, lane->spans.count - 1);
		else
			lanes_unwind(&nest->lanes, lane, lane->spans.count - 1);
	}
}

/* `event` and `record` are NULL if the end was not seen. */
static void close_marker(struct nest *nest, const struct open_span *open,
			 const struct sdtrace_event *event, const struct record *record)
{
	struct lane *lane = lanes_find(&nest->lanes, open->pid, open->tid);

	if (open->is_nested) {
		size_t depth = lane->spans.count;

		while (lane->spans.items[depth - 1].open != open)
			depth--;

		bool overtakes = depth < lane->spans.count;

		detach_markers(nest, lane, depth);
		if (lane->spans.count == depth) {
			lane_top(lane)->has_overtaken = overtakes;

			struct ending end = event ? ending_at(lane_top(lane), event, record)
						  : (struct ending){.time = lane->last_time};

			nest->picture->close(nest->printer, lane, &end);
			lane_pop(lane);
			return;
		}
		/* The marker's span ends within a call that began after it, so it cannot nest. */
		detach_markers(nest, lane, depth - 1);
	}
	nest->picture->close_detached(nest->printer, lane, open, event, record);
}

static void close_marker_unseen(void *context, const struct open_span *open)
{
	close_marker(context, open, NULL, NULL);
}

void nest_init(struct nest *nest, struct printer *printer, const struct picture *picture)
{
	*nest = (struct nest){.printer = printer,
			      .picture = picture,
			      .lanes = {.abandon = close_unseen, .context = nest}};
	pairing_init(&nest->pairing, close_marker_unseen, nest);
}

/* The call's depth in the lane, counted from 1; 0 if it is not there. */
static size_t depth_of_call(const struct lane *lane, uint64_t call_id)
{
	size_t depth = call_id ? lane->spans.count : 0;

	while (depth && lane->spans.items[depth - 1].call_id != call_id)
		depth--;
	return depth;
}

/* Closes the innermost calls whose returns have come. */
static void close_returned(struct nest *nest, struct lane *lane)
{
	size_t depth = lane->spans.count;

	for (size_t i = depth;
	     i > 0 && (lane->spans.items[i - 1].open || lane->spans.items[i - 1].end_copy); i--)
		if (lane->spans.items[i - 1].end_copy)
			depth = i - 1;
	unwind_calls(nest, lane, depth);
}

static bool close_call(struct nest *nest, struct lane *lane, const struct sdtrace_event *event,
		       const struct record *record)
{
	size_t depth = depth_of_call(lane, event->call_id);

	if (!depth)
		return false;
	detach_markers(nest, lane, depth);

	struct span *span = &lane->spans.items[depth - 1];

	span->end = ending_at(span, event, record);
	if (depth < lane->spans.count) {
		span->end.record = span->end_copy = record_copy(record);
		return true;
	}
	nest->picture->close(nest->printer, lane, &span->end);
	lane_pop(lane);
	close_returned(nest, lane);
	return true;
}

/* A full lane is emptied: most of its spans must be starts that never end. */
static void push(struct nest *nest, struct lane *lane, const struct sdtrace_event *event,
		 const struct record *record, struct open_span *open)
{
	struct span span = span_begun_by(event, record_copy(record));

	if (lane->spans.count >= LANE_MAX_DEPTH)
		unwind_calls(nest, lane, 0);
	span.open = open;
	lane_push(lane, &span);
	if (open)
		open->is_nested = true;
	nest->picture->open(nest->printer, lane);
}

/* Returns whether the hit opens or closes a span. */
static bool take_marker(struct nest *nest, struct lane *lane, const struct sdtrace_event *event,
			const struct record *record)
{
	const struct marker *marker = marker_of(nest, event->site);
	struct scope scope = {.pair = marker->pair, .tid = event->tid};
	struct pairing *pairing = &nest->pairing;

	if (marker->role == ROLE_START) {
		push(nest, lane, event, record, pairing_open(pairing, &scope, event, record));
		return true;
	}

	struct open_span *open =
		marker->role == ROLE_END ? pairing_end(pairing, &scope, event, record) : NULL;

	if (!open)
		return false;
	close_marker(nest, open, event, record);
	pairing_remove(pairing, open);
	return true;
}

void nest_hit(struct nest *nest, const struct sdtrace_event *event, const struct record *record)
{
	const struct probe *probe = event->user;
	struct lane *lane = lanes_obtain(&nest->lanes, event);
	bool is_drawn = false;

	if (event->site->kind == SDTRACE_KIND_ENTRY) {
		push(nest, lane, event, record, NULL);
		is_drawn = true;
	} else if (event->site->kind == SDTRACE_KIND_RETURN) {
		is_drawn = close_call(nest, lane, event, record);
	} else if (event->site->kind == SDTRACE_KIND_MARKER) {
		is_drawn = take_marker(nest, lane, event, record);
	}
	if (!is_drawn && !probe->implied)
		nest->picture->point(nest->printer, lane, event, record);
	if (lane->goroutine && !lane->spans.count)
		lanes_drop(&nest->lanes, lane);
}

static void take_change(struct nest *nest, const struct sdtrace_event *event)
{
	struct lane *lane = lanes_obtain(&nest->lanes, event);

	if (lanes_resume(&nest->lanes, lane, event->call_id)) {
		lane_top(lane)->resumed_at = event->time;
		if (event->type == SDTRACE_EVENT_RESUME)
			nest->picture->open(nest->printer, lane);
		else
			lane_pop(lane);
		return;
	}

	size_t depth = depth_of_call(lane, event->call_id);

	if (depth && event->type == SDTRACE_EVENT_SUSPEND) {
		unwind_calls(nest, lane, depth);
		nest->picture->close(
			nest->printer, lane,
			&(struct ending){.kind = ENDING_SUSPENDED, .time = event->time});
		lanes_suspend(&nest->lanes, lane);
	} else if (depth) {
		unwind_calls(nest, lane, depth - 1);
	}
	close_returned(nest, lane);
}

void nest_take_event(struct nest *nest, const struct sdtrace_event *event)
{
	if (event->call_id)
		take_change(nest, event);
	lanes_take_event(&nest->lanes, event);
	pairing_take_event(&nest->pairing, event);
}

void nest_finish(struct nest *nest)
{
	struct pair *pair;

	lanes_clear(&nest->lanes);
	pairing_clear(&nest->pairing);
	bytes_map_each(pair, &nest->pairs)
		free(pair->id);
	bytes_map_free(&nest->pairs);
	map_free_values(&nest->roles);
	bytes_map_free(&nest->markers);
	free(nest->sites_seen);
	vec_free(&nest->key);
}
