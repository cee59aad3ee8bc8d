#include "aggregate/timeline.h"

#define MOST_DEPTH                                                                     \
	16384 /* a lane this deep is emptied: most of it must be starts that never end \
	       */
#define MOST_WAITING_POINTS 65536 /* a span with more is shown, however short */

static struct open_span *outer_of(const struct open_span *span)
{
	return span->lane ? TAILQ_PREV(span, span_list, in_visible) : NULL;
}

static bool is_slow(const struct open_spans *open, const struct open_span *span, uint64_t time)
{
	return time - MIN(time, span->time) >= open->tally->options.slower;
}

/* ---- Events ---- */

static struct letter *post(struct open_spans *open, const struct open_span *span,
			   enum sdtrace_span_step step, uint64_t time)
{
	struct letter *letter = tally_post_span(open->tally, span, step, time);

	if (!letter)
		return NULL;
	if (span->lane)
		letter->event.tid = span->lane->tid;
	letter->span.is_resumed = span->drawn.resumed_at;
	letter->span.depth = span->drawn.depth;
	return letter;
}

/* Takes over the point's hit. */
static void post_point(struct open_spans *open, const struct waiting_point *point, uint32_t depth)
{
	struct letter *letter =
		tally_post(open->tally, SDTRACE_EVENT_SPAN, point->hit, point->time);

	if (!letter) {
		shared_drop(point->hit);
		return;
	}
	open->tally->totals.kept++;
	letter->blocks[0] = point->hit;
	letter->event.goroutine = point->goroutine;
	letter->span = (struct sdtrace_span){.step = SDTRACE_SPAN_POINT,
					     .depth = depth,
					     .start_time = point->time,
					     .start = &point->hit->public,
					     .duration = point->duration,
					     .has_duration = point->has_duration};
}

static void show_alone(struct open_spans *open, struct open_span *span)
{
	span->drawn.is_shown = true;
	open->tally->totals.kept += !span->drawn.resumed_at;
	post(open, span, SDTRACE_SPAN_OPENED, span->drawn.resumed_at ?: span->time);
	vec_each(point, &span->drawn.points)
		post_point(open, point, span->drawn.depth + 1);
	vec_free(&span->drawn.points);
}

/* Opens the span, and before it those around it, which have lasted longer. */
static void show(struct open_spans *open, struct open_span *span)
{
	struct open_span *first = span;

	if (span->drawn.is_shown)
		return;
	while (outer_of(first) && !outer_of(first)->drawn.is_shown)
		first = outer_of(first);
	for (; first != span; first = TAILQ_NEXT(first, in_visible))
		show_alone(open, first);
	show_alone(open, span);
}

static void drop_points(struct open_span *span)
{
	vec_each(point, &span->drawn.points)
		shared_drop(point->hit);
	vec_free(&span->drawn.points);
}

/* ---- Closing ---- */

/* Until when the span is known to have lasted. One that is open at an exit may have hung. */
static uint64_t lasted_until(const struct open_span *span, const struct ending *end)
{
	if (end->hit)
		return span->time + end->duration;
	if (end->cause == CAUSE_EXIT)
		return end->time;
	return span->lane ? span->lane->last_time : span->time;
}

static uint64_t closing_time(const struct open_span *span, const struct ending *end)
{
	if (end->hit || (end->cause == CAUSE_UNWOUND && span->lane))
		return end->time;
	return span->lane ? MAX(span->lane->last_time, span->drawn.resumed_at) : span->time;
}

/* The span is the top of its lane, or has none. Returns its last event, or NULL if it has none. */
static struct letter *close_span(struct open_spans *open, struct open_span *span,
				 const struct ending *end)
{
	const struct hit *waiting = span->drawn.waiting.hit;
	struct letter *letter = NULL;

	if (waiting && span->lane) {
		end = &span->drawn.waiting;
		span->lane->waiting_count--;
	}
	if (span->lane)
		span->drawn.depth = (uint32_t)span->lane->visible_count - 1;
	if (!span->is_suspended && is_slow(open, span, lasted_until(span, end)))
		show(open, span);
	if (span->drawn.is_shown)
		letter = post(open, span, ending_step(end), closing_time(span, end));
	if (letter) {
		letter->span.is_detached = !span->lane;
		if (end->hit)
			tally_add_end(open->tally, letter, end);
	}
	shared_drop(waiting);
	drop_points(span);
	open_spans_forget(open, span);
	return letter;
}

static void detach_markers_in(struct open_span *span)
{
	for (struct open_span *inner = TAILQ_NEXT(span, in_visible), *next; inner; inner = next) {
		next = TAILQ_NEXT(inner, in_visible);
		if (!inner->is_call)
			lane_remove(inner);
	}
}

/* The calls inside `span` are over, or all if it is NULL. A marker's span may outlast them. */
static void unwind(struct open_spans *open, struct lane *lane, const struct open_span *span,
		   const struct ending *end)
{
	for (struct open_span *top; (top = lane_top(lane)) != span;) {
		if (top->is_call)
			close_span(open, top, end);
		else
			lane_remove(top);
	}
}

/* Closes the innermost calls whose returns have come. */
static void close_returned(struct open_spans *open, struct lane *lane)
{
	while (lane->waiting_count) {
		struct open_span *call = lane_top(lane);

		while (!call->is_call)
			call = outer_of(call);
		if (!call->drawn.waiting.hit)
			return;
		detach_markers_in(call);
		close_span(open, call, &call->drawn.waiting);
	}
}

static bool wait_for_callees(struct open_spans *open, struct open_span *span,
			     const struct ending *end)
{
	struct hit *copy = hit_share(end->hit);

	if (!tally_check(open->tally, copy))
		return false;
	span->drawn.waiting = *end;
	span->drawn.waiting.hit = copy;
	span->lane->waiting_count++;
	open_spans_unlist(open, span);
	return true;
}

static void end_call(struct open_spans *open, struct open_span *span, const struct ending *end)
{
	struct lane *lane = span->lane;

	detach_markers_in(span);
	if (end->hit && span != lane_top(lane) && wait_for_callees(open, span, end))
		return;
	unwind(open, lane, span,
	       &(struct ending){.cause = end->hit ? CAUSE_UNWOUND : end->cause, .time = end->time});
	close_span(open, span, end);
	close_returned(open, lane);
}

static void end_marker(struct open_spans *open, struct open_span *span, const struct ending *end,
		       const struct lane *lane)
{
	bool overtakes = span->lane && span != lane_top(span->lane);

	if (span->lane && (span->lane == lane || !end->hit))
		detach_markers_in(span);
	/* It cannot nest if it ends in another thread, or within a call that began after it. */
	if (span->lane && (span != lane_top(span->lane) || (end->hit && span->lane != lane)))
		lane_remove(span);
	if (!span->lane)
		span->drawn.depth = lane ? (uint32_t)lane->visible_count : 0;

	struct letter *letter = close_span(open, span, end);

	if (letter)
		letter->span.has_overtaken = overtakes;
}

void timeline_end(struct open_spans *open, struct open_span *span, const struct ending *end,
		  const struct lane *lane)
{
	if (!span->is_call)
		end_marker(open, span, end, lane);
	else if (span->lane)
		end_call(open, span, end);
	else
		close_span(open, span, end);
}

void timeline_suspend(struct open_spans *open, struct open_span *span, uint64_t time)
{
	struct lane *lane = span->lane;

	unwind(open, lane, span, &(struct ending){.cause = CAUSE_UNWOUND, .time = time});
	if (is_slow(open, span, time))
		show(open, span);
	span->drawn.depth = (uint32_t)lane->visible_count - 1;
	if (span->drawn.is_shown)
		post(open, span, SDTRACE_SPAN_SUSPENDED, time);
	span->drawn.is_shown = false;
	drop_points(span);
	lane_remove(span);
	close_returned(open, lane);
}

/* ---- Opening ---- */

void timeline_make_room(struct open_spans *open, struct lane *lane)
{
	if (lane->visible_count >= MOST_DEPTH)
		unwind(open, lane, NULL,
		       &(struct ending){.cause = CAUSE_UNWOUND, .time = lane->last_time});
}

void timeline_open(struct open_spans *open, struct open_span *span, uint64_t time)
{
	span->drawn.depth = (uint32_t)span->lane->visible_count - 1;
	if (is_slow(open, span, time))
		show(open, span);
}

void timeline_point(struct open_spans *open, struct lane *lane, const struct hit *hit,
		    const struct sdtrace_event *event)
{
	struct waiting_point point = {hit_share(hit), event->time, event->goroutine,
				      event->duration, event->has_duration};
	struct open_span *top = lane ? lane_top(lane) : NULL;

	if (!tally_check(open->tally, point.hit))
		return;
	if (top && !top->drawn.is_shown && !is_slow(open, top, event->time) &&
	    top->drawn.points.count < MOST_WAITING_POINTS && vec_push(&top->drawn.points, point))
		return;
	if (top)
		show(open, top);
	post_point(open, &point, lane ? (uint32_t)lane->visible_count : 0);
}
