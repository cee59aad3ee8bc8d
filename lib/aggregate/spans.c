#include "aggregate/spans.h"

#include "aggregate/span_rows.h"
#include "aggregate/timeline.h"

/*
 * Two kernel uprobes on one entry may get times this far apart. The other mechanisms read the clock
 * once for both.
 */
#define UPROBE_SKEW_NS 50000

/* All that taking one hit needs. */
struct visit {
	struct spans *spans;
	struct tally *tally;
	struct feed *feed;
	const struct sdtrace_event *event;
	struct hit hit;
	struct lane *lane; /* NULL if nothing is open there */
};

static bool is_kind(const struct spans *spans, enum sdtrace_table_kind kind)
{
	return spans->open.tally->options.kind == kind;
}

static bool is_drawn(const struct spans *spans, const struct open_span *span)
{
	return span->is_visible && is_kind(spans, SDTRACE_TABLE_TIMELINE);
}

/* ---- Ending ---- */

static void end_span(struct spans *spans, struct open_span *span, const struct ending *end,
		     const struct lane *lane)
{
	if (is_drawn(spans, span)) {
		timeline_end(&spans->open, span, end, lane);
		return;
	}
	if (!span->is_enclosure && !is_kind(spans, SDTRACE_TABLE_TIMELINE))
		span_rows_take(spans->open.tally, span, end);
	open_spans_forget(&spans->open, span);
}

static void abandon(void *context, struct open_span *span, enum cause cause)
{
	struct spans *spans = context;

	spans->open.tally->totals.dropped += cause == CAUSE_LIMIT;
	end_span(spans, span, &(struct ending){.cause = cause, .time = spans->now}, NULL);
}

void spans_init(struct spans *spans, struct tally *tally)
{
	enum sdtrace_table_kind kind = tally->options.kind;

	*spans = (struct spans){
		.open = {.tally = tally, .lanes.are_timed = kind == SDTRACE_TABLE_CALLS},
		.nests = kind == SDTRACE_TABLE_CALLS || kind == SDTRACE_TABLE_TIMELINE ||
			 tally->options.under || tally->options.depth,
	};
	pairing_init(&spans->open.pairing, abandon, spans);
}

struct clearing {
	struct spans *spans;
	enum cause cause;
};

/* After a loss, OUTSTANDING keeps its spans as doubtful ones. */
static bool survives(const struct spans *spans, enum cause cause)
{
	return cause == CAUSE_LOSS && is_kind(spans, SDTRACE_TABLE_OUTSTANDING);
}

static void empty_lane(void *context, struct lane *lane)
{
	const struct clearing *clearing = context;
	struct spans *spans = clearing->spans;

	if (clearing->cause == CAUSE_LOSS)
		tally_check(spans->open.tally, enclosures_assume(lane, lane));
	else
		lane->assumed_enclosures.count = 0;
	if (lane->is_timed && (clearing->cause == CAUSE_EXEC || clearing->cause == CAUSE_EXIT))
		lane_advance(lane, spans->now, SDTRACE_SITE_PENDING);
	for (struct open_span *span; (span = TAILQ_LAST(&lane->spans, span_list));) {
		if (!span->is_enclosure && survives(spans, clearing->cause))
			lane_remove(span);
		else
			abandon(spans, span, clearing->cause);
	}
}

void spans_abandon(struct spans *spans, pid_t pid, pid_t tid, enum cause cause, uint64_t time)
{
	spans->now = time;
	lanes_clear(&spans->open.lanes, pid, tid, empty_lane, &(struct clearing){spans, cause});
	if (!survives(spans, cause))
		pairing_abandon(&spans->open.pairing, pid, tid, cause);
}

/* ---- Judging ---- */

static bool is_inside(const struct visit *v)
{
	return enclosure_lets_in(&v->spans->enclosure, v->tally, v->lane, &v->hit);
}

static bool is_too_deep(const struct visit *v)
{
	uint32_t depth = v->tally->options.depth;

	return depth && v->lane && v->lane->inside_count >= depth;
}

static struct visit begin_visit(struct spans *spans, struct feed *feed)
{
	struct tally *tally = spans->open.tally;
	const struct sdtrace_event *event = &tally->merge->event.public;

	return (struct visit){spans,
			      tally,
			      feed,
			      event,
			      tally_view(tally, feed),
			      spans->nests ? lanes_find(&spans->open.lanes, event) : NULL};
}

bool spans_let_in(struct spans *spans, struct feed *feed)
{
	if (likely(!spans->enclosure.probe))
		return true;

	struct visit v = begin_visit(spans, feed);

	enclosures_check(v.lane, feed, v.event);
	return is_inside(&v);
}

/* ---- Starting ---- */

static bool needs_fields(const struct visit *v)
{
	const struct sdtrace_table_options *options = &v->tally->options;

	return v->feed->probe->lists_fields || options->keys || options->value ||
	       options->kind == SDTRACE_TABLE_TIMELINE ||
	       tally_has_flag(v->tally, SDTRACE_TABLE_EVENTS);
}

/* Decides what the options make of a span. */
static void judge(struct visit *v, struct open_span *span)
{
	span->is_enclosure = v->feed->role == FEED_ENCLOSURE_START;
	span->is_inside = !span->is_enclosure && is_inside(v);
	span->is_visible = span->is_inside && !is_too_deep(v);
	span->is_kept = span->is_visible && tally_samples(v->tally, v->feed);
	if (is_kind(v->spans, SDTRACE_TABLE_TIMELINE))
		span->is_visible = span->is_kept;
}

/* 0 if the row depends on the span's end, so that recursion cannot be told yet. */
static uint64_t row_hash_of(struct visit *v)
{
	const struct feed *end = v->feed->partner ?: v->feed;

	if (end->probe->wants.stacks && tally_has_stacks_of_ends(v->tally))
		return 0;
	for (const char *const *key = v->tally->options.keys; key && *key; key++)
		if (!hit_find(&v->hit, *key) && !tally_makes_key(*key))
			return 0;

	struct hit key = tally_key(v->tally, &v->hit, NULL);

	return rows_hash(&v->tally->rows, &key);
}

static struct open_span *new_span(struct visit *v, bool is_call)
{
	struct open_span model = {.feed = v->feed,
				  .time = v->event->time,
				  .goroutine = v->event->goroutine,
				  .call_key = v->event->call_key,
				  .serial = ++v->spans->starts,
				  .is_call = is_call};

	judge(v, &model);
	if (!needs_fields(v))
		v->hit.public.field_count = 0;
	if (model.is_kept && !tally_has_stacks_of_ends(v->tally))
		tally_add_stack(v->tally, &v->hit, 0);
	if (model.is_kept && v->tally->options.value)
		tally_number(v->tally, &v->hit, v->tally->options.value);
	if (model.is_kept && v->spans->open.lanes.are_timed)
		model.timed.row_hash = row_hash_of(v) ?: model.serial;
	model.size = sizeof(model) + hit_size(&v->hit);

	struct open_span *span = shared_new(model.size);

	if (!tally_check(v->tally, span))
		return NULL;
	*span = model;
	span->start = hit_copy_to(span + 1, &v->hit);
	return span;
}

static bool enter_lane(struct spans *spans, struct open_span *span,
		       const struct sdtrace_event *event)
{
	struct lane *lane = lanes_obtain(&spans->open.lanes, event);

	if (lane && is_drawn(spans, span))
		timeline_make_room(&spans->open, lane);
	if (!lane || !lane_push(lane, span))
		return false;
	lane->tid = event->tid;
	if (is_drawn(spans, span))
		timeline_open(&spans->open, span, event->time);
	return true;
}

static void start_span(struct visit *v, const struct scope *scope)
{
	struct spans *spans = v->spans;
	struct open_span *span = new_span(v, scope->function);

	if (!span)
		return;
	pairing_make_room(&spans->open.pairing, span->size);

	bool has_lane = spans->nests && (!scope->match || is_kind(spans, SDTRACE_TABLE_TIMELINE));
	bool ok = pairing_add(&spans->open.pairing, scope, span);

	if (ok && has_lane && span->is_call && v->event->call_id) {
		span->call_id = v->event->call_id;
		ok = map_put(&spans->open.by_call, span->call_id, span);
	}
	if (!tally_check(v->tally, ok && (!has_lane || enter_lane(spans, span, v->event))))
		open_spans_forget(&spans->open, span);
}

/* ---- Hits ---- */

static void end_by_hit(struct visit *v, struct open_span *span, enum cause cause, uint64_t duration)
{
	const struct merge *merge = v->tally->merge;

	/* The target's own times are exact, where the event's may have been put off. */
	if (merge->has_stack_copy && stack_is_spared(&merge->event.stack))
		duration = MIN(duration, v->tally->options.slower - 1);
	if (span->is_kept &&
	    (tally_has_stacks_of_ends(v->tally) ? duration >= v->tally->options.slower
						: is_kind(v->spans, SDTRACE_TABLE_TIMELINE)))
		tally_add_stack(v->tally, &v->hit, 0);
	end_span(v->spans, span, &(struct ending){cause, v->event->time, duration, &v->hit},
		 v->lane);
}

/* After an exception, the next call in that frame may be one that the filter hid. */
static bool is_return_of(const struct open_span *span, const struct sdtrace_event *event)
{
	uint64_t skew =
		span->start->public.site->mechanism == SDTRACE_SITE_UPROBE ? UPROBE_SKEW_NS : 0;

	return event->has_duration &&
	       (!span->feed->has_filter ||
		event->time - event->duration - event->stopped <= span->time + skew);
}

static bool take_return(struct visit *v, struct open_span *span)
{
	const struct sdtrace_event *event = v->event;
	bool needs_duration = is_kind(v->spans, SDTRACE_TABLE_LATENCY) && span && !span->lane;

	/* A kernel uprobe's site has had a note about tail calls since it was armed. */
	if (event->tail_call && event->site->mechanism != SDTRACE_SITE_UPROBE &&
	    !feed_only_serves(v->feed) && !is_kind(v->spans, SDTRACE_TABLE_TIMELINE))
		tally_note(v->tally, &v->hit, TALLY_TAIL_CALL_NOTE);
	if (!span)
		return false;
	if (needs_duration && !is_return_of(span, event))
		abandon(v->spans, span, CAUSE_UNWOUND);
	else
		end_by_hit(v, span,
			   event->tail_call && !is_kind(v->spans, SDTRACE_TABLE_OUTSTANDING)
				   ? CAUSE_TAIL_CALL
				   : CAUSE_END,
			   event->has_duration ? event->duration : event->time - span->time);
	return true;
}

/*
 * A call is known by its frame and not its thread, which a coroutine may change on the way. Returns
 * false for a return that ends nothing.
 */
static bool take_call(struct visit *v, struct pair *pair)
{
	const struct session_site *site = (const struct session_site *)v->event->site;
	struct scope scope = {.pair = pair,
			      .pid = v->event->pid,
			      .call_key = v->event->call_key,
			      .function = calls_function_key(site) | 1};
	struct open_span *span = pairing_latest(&v->spans->open.pairing, &scope);

	if (v->event->site->kind == SDTRACE_KIND_RETURN)
		return take_return(v, span);
	/* One in a lane would have been abandoned by now, so tail calls have led back here. */
	if (span && !span->lane)
		abandon(v->spans, span, CAUSE_UNWOUND);
	start_span(v, &scope);
	return true;
}

static void learn_disagreement(struct visit *v, const struct scope *scope)
{
	const struct open_span *other = pairing_latest(&v->spans->open.pairing, scope);
	const struct sdtrace_field *field =
		other ? pairing_disagreement(other->start, &v->hit) : NULL;

	if (field && !v->tally->totals.disagreement)
		v->tally->totals.disagreement = field->name;
}

/* Returns false for an end that ends nothing. */
static bool take_start_or_end(struct visit *v, struct pair *pair, bool is_start)
{
	const char *match = v->tally->options.match;
	struct pairing *pairing = &v->spans->open.pairing;
	struct scope scope = {.pair = pair, .pid = v->event->pid, .tid = match ? 0 : v->event->tid};

	if (match && !(scope.match = tally_field(v->tally, &v->hit, match)))
		return !is_kind(v->spans, SDTRACE_TABLE_TIMELINE);
	if (is_start) {
		start_span(v, &scope);
		return true;
	}

	struct open_span *span =
		match ? pairing_latest(pairing, &scope) : pairing_end(pairing, &scope, &v->hit);

	if (span)
		end_by_hit(v, span, CAUSE_END, v->event->time - span->time);
	else
		learn_disagreement(v, &scope);
	return span;
}

static bool take_by_name(struct visit *v)
{
	enum sdtrace_kind kind = v->event->site->kind;

	if (kind == SDTRACE_KIND_ENTRY || kind == SDTRACE_KIND_RETURN)
		return take_call(v, &v->spans->any_call);
	if (kind != SDTRACE_KIND_MARKER)
		return false;

	const struct marker *marker = marker_pairs_find(&v->spans->markers, v->event->site);

	return tally_check(v->tally, marker) && marker->role != FEED_PLAIN &&
	       take_start_or_end(v, marker->pair, marker->role == FEED_START);
}

/* Returns whether the hit has its part in a span. */
static bool take_by_role(struct visit *v)
{
	struct feed *feed = v->feed;
	bool is_start = feed->role == FEED_START || feed->role == FEED_ENCLOSURE_START;

	switch (feed->role) {
	case FEED_BY_NAME:
		return take_by_name(v);
	case FEED_THREAD_END:
		if (v->lane)
			empty_lane(&(struct clearing){v->spans, CAUSE_UNWOUND}, v->lane);
		return true;
	case FEED_WITNESS:
		return true;
	default:
		break;
	}

	struct pair *pair = is_start ? &feed->pair : &feed->partner->pair;

	v->tally->totals.entered += feed->role == FEED_ENCLOSURE_START;
	return feed->is_call ? take_call(v, pair) : take_start_or_end(v, pair, is_start);
}

static void take_stray(struct visit *v)
{
	const struct feed *start = v->feed->partner;

	if (feed_only_serves(v->feed))
		return;
	if (!is_kind(v->spans, SDTRACE_TABLE_TIMELINE)) {
		/* The return of a call that the filter rejected is no stray. */
		v->tally->totals.unmatched +=
			!(v->feed->is_call && start->has_filter && v->event->has_duration);
	} else if (!v->feed->is_implied && is_inside(v) && !is_too_deep(v) &&
		   tally_samples(v->tally, v->feed)) {
		tally_add_stack(v->tally, &v->hit, 0);
		timeline_point(&v->spans->open, v->lane, &v->hit, v->event);
	}
}

void spans_take_hit(struct spans *spans, struct feed *feed)
{
	struct visit v = begin_visit(spans, feed);

	spans->now = v.event->time;
	enclosures_check(v.lane, feed, v.event);
	if (v.lane) {
		v.lane->tid = v.event->tid;
		lane_advance(v.lane, v.event->time, v.event->site->mechanism);
	}
	if (!take_by_role(&v))
		take_stray(&v);
	lanes_tidy(&spans->open.lanes, v.lane);
	tally_check(v.tally, !spans->open.pairing.key.out_of_memory);
}

/* ---- Other events ---- */

void spans_take_delay(struct spans *spans, const struct lent_event *hit, bool is_foreign)
{
	struct lane *lane =
		spans->open.lanes.are_timed ? lanes_find(&spans->open.lanes, &hit->public) : NULL;
	enum sdtrace_mechanism mechanism = hit->public.site->mechanism;

	if (!lane)
		return;
	lane->held += hit->held;
	for (size_t i = 0; i < HIT_MECHANISMS; i++)
		lane->silent_hits[i] += hit->silent_hits[i];
	if (is_foreign && effort_counts(mechanism))
		lane->silent_hits[mechanism - SDTRACE_SITE_JUMP]++;
}

void spans_take_fork(struct spans *spans, const struct sdtrace_event *event)
{
	const struct lane *parent = lanes_find(&spans->open.lanes, event);

	if (!lane_is_enclosed(parent))
		return;

	struct lane *child =
		lanes_obtain(&spans->open.lanes, &(struct sdtrace_event){.pid = event->child,
									 .tid = event->child,
									 .time = event->time});

	tally_check(spans->open.tally,
		    child && vec_copy(&child->assumed_enclosures, &parent->assumed_enclosures) &&
			    enclosures_assume(child, parent));
}

static void suspend(struct spans *spans, struct open_span *span)
{
	lane_claim(span);
	if (is_drawn(spans, span))
		timeline_suspend(&spans->open, span, spans->now);
	else
		lane_remove(span);
	span->is_suspended = true;
}

static void resume(struct spans *spans, struct open_span *span, const struct sdtrace_event *event)
{
	span->is_suspended = false;
	pairing_move(span, event->tid);
	if (is_drawn(spans, span))
		span->drawn.resumed_at = event->time;
	if (!tally_check(spans->open.tally, enter_lane(spans, span, event)))
		open_spans_forget(&spans->open, span);
}

/* Calls that an exception has ended lasted until it was caught, if the hit to come says so. */
static void advance_to_catch(struct spans *spans, struct lane *lane)
{
	struct merge *merge = spans->open.tally->merge;
	const struct sdtrace_event *hit = &merge->event.public;

	if (hit->type != SDTRACE_EVENT_HIT || hit->probe->witness < WITNESS_CATCH ||
	    hit->time <= lane->last_time)
		return;
	lane->held += merge->event.held;
	lane_advance(lane, hit->time, SDTRACE_SITE_PENDING);
}

void spans_take_change(struct spans *spans, const struct sdtrace_event *event)
{
	struct open_span *span = map_get(&spans->open.by_call, event->call_id);
	struct lane *lane = span ? span->lane : NULL;

	if (!span)
		return;
	spans->now = event->time;
	if (event->type == SDTRACE_EVENT_ABANDON) {
		if (lane)
			advance_to_catch(spans, lane);
		abandon(spans, span, CAUSE_UNWOUND);
	} else if (event->type == SDTRACE_EVENT_SUSPEND && lane) {
		suspend(spans, span);
	} else if (event->type == SDTRACE_EVENT_RESUME && span->is_suspended) {
		resume(spans, span, event);
	}
	lanes_tidy(&spans->open.lanes, lane);
}

void spans_add_open(struct spans *spans, struct rows *rows, uint64_t time)
{
	const struct open_span *span;

	TAILQ_FOREACH(span, &spans->open.pairing.by_age, by_age)
		span_rows_add_open(spans->open.tally, rows, span, time);
}

void spans_free(struct spans *spans)
{
	spans_abandon(spans, 0, 0, CAUSE_LIMIT, 0);
	lanes_free_spare(&spans->open.lanes);
	pairing_free(&spans->open.pairing);
	marker_pairs_free(&spans->markers);
	map_free(&spans->open.by_call);
	map_free(&spans->enclosure.functions);
}
