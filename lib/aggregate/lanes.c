#include "aggregate/lanes.h"

/* The spans of one row that are open in a lane. */
struct activation {
	size_t count;
	struct effort claimed; /* how much of the lane's clock is in their totals */
};

struct process {
	struct map lanes; /* by lane_key() */
	LIST_HEAD(, lane) list;
};

static uint64_t lane_key(pid_t tid, uint64_t goroutine)
{
	return goroutine ? ~goroutine : (uint64_t)tid;
}

struct lane *lanes_find(const struct lanes *lanes, const struct sdtrace_event *event)
{
	const struct process *process = map_get(&lanes->processes, (uint64_t)event->pid);

	return process ? map_get(&process->lanes, lane_key(event->tid, event->goroutine)) : NULL;
}

struct lane *lanes_obtain(struct lanes *lanes, const struct sdtrace_event *event)
{
	struct process *process =
		map_obtain(&lanes->processes, (uint64_t)event->pid, sizeof(*process));
	uint64_t key = lane_key(event->tid, event->goroutine);
	struct lane *lane = process ? map_get(&process->lanes, key) : NULL;

	if (lane || !process)
		return lane;
	if (!lanes->spare)
		lanes->spare = calloc(1, sizeof(*lane));
	if (!lanes->spare || !map_put(&process->lanes, key, lanes->spare))
		return NULL;
	lane = take_pointer(lanes->spare);
	*lane = (struct lane){
		.pid = event->pid,
		.tid = event->tid,
		.goroutine = event->goroutine,
		.last_time = event->time,
		.last_mechanism = event->site ? event->site->mechanism : SDTRACE_SITE_PENDING,
		.is_timed = lanes->are_timed,
		.activations = lane->activations,
	};
	LIST_INSERT_HEAD(&process->list, lane, in_process);
	TAILQ_INIT(&lane->spans);
	TAILQ_INIT(&lane->visible);
	return lane;
}

void lanes_free_spare(struct lanes *lanes)
{
	if (lanes->spare)
		map_free(&lanes->spare->activations);
	free(take_pointer(lanes->spare));
}

void lanes_tidy(struct lanes *lanes, struct lane *lane)
{
	if (!lane || !TAILQ_EMPTY(&lane->spans) || lane->assumed_enclosures.count)
		return;

	struct process *process = map_get(&lanes->processes, (uint64_t)lane->pid);

	map_remove(&process->lanes, lane_key(lane->tid, lane->goroutine));
	LIST_REMOVE(lane, in_process);
	vec_free(&lane->assumed_enclosures);
	lanes_free_spare(lanes);
	lanes->spare = lane;
}

static void clear_process(struct lanes *lanes, struct process *process, pid_t tid,
			  void (*empty)(void *context, struct lane *lane), void *context)
{
	for (struct lane *lane = LIST_FIRST(&process->list), *next; lane; lane = next) {
		next = LIST_NEXT(lane, in_process);
		if (tid && lane->tid != tid && !lane->goroutine)
			continue;
		empty(context, lane);
		lanes_tidy(lanes, lane);
	}
	if (!process->lanes.count)
		map_free(&process->lanes);
}

void lanes_clear(struct lanes *lanes, pid_t pid, pid_t tid,
		 void (*empty)(void *context, struct lane *lane), void *context)
{
	struct process *process = map_get(&lanes->processes, (uint64_t)pid);
	size_t left = 0;

	if (pid) {
		if (process)
			clear_process(lanes, process, tid, empty, context);
		if (process && !process->lanes.count)
			free(map_remove(&lanes->processes, (uint64_t)pid));
		return;
	}
	map_each(process, &lanes->processes) {
		clear_process(lanes, process, 0, empty, context);
		left += process->lanes.count;
	}
	if (!left)
		map_free_values(&lanes->processes);
}

void lane_advance(struct lane *lane, uint64_t time, enum sdtrace_mechanism mechanism)
{
	uint64_t passed = time - MIN(time, lane->last_time);

	if (lane->is_timed) {
		struct effort step = {.time = passed - MIN(passed, lane->held)};

		for (size_t i = 0; i < HIT_MECHANISMS; i++) {
			step.half_hits[i] = 2 * lane->silent_hits[i];
			lane->silent_hits[i] = 0;
		}
		/* Events at one time come from one hit. */
		if (passed) {
			effort_add_half_hit(&step, lane->last_mechanism);
			effort_add_half_hit(&step, mechanism);
		}
		effort_add(&lane->clock, &step);
		if (lane_top(lane))
			effort_add(&lane_top(lane)->timed.self, &step);
	}
	lane->last_time += passed;
	lane->last_mechanism = mechanism;
	lane->held = 0;
}

static bool has_activation(const struct lane *lane, const struct open_span *span)
{
	return lane->is_timed && span->is_kept;
}

/* The lane's clock, less what the row's spans have claimed of it. */
static struct effort unclaimed(const struct lane *lane, const struct activation *activation)
{
	struct effort rest = {0};

	effort_add_between(&rest, &activation->claimed, &lane->clock);
	return rest;
}

bool lane_push(struct lane *lane, struct open_span *span)
{
	if (has_activation(lane, span)) {
		struct activation *activation =
			map_obtain(&lane->activations, span->timed.row_hash, sizeof(*activation));

		if (!activation)
			return false;
		activation->count++;
		span->timed.unclaimed = unclaimed(lane, activation);
		span->timed.entered = lane->clock.time;
	}
	span->lane = lane;
	TAILQ_INSERT_TAIL(&lane->spans, span, in_lane);
	if (span->is_visible)
		TAILQ_INSERT_TAIL(&lane->visible, span, in_visible);
	lane->enclosure_count += span->is_enclosure;
	lane->inside_count += span->is_inside;
	lane->visible_count += span->is_visible;
	return true;
}

void lane_claim(struct open_span *span)
{
	const struct lane *lane = span->lane;

	if (!lane || !has_activation(lane, span))
		return;

	struct activation *activation = map_get(&lane->activations, span->timed.row_hash);

	struct effort now = unclaimed(lane, activation), own = {0};

	effort_add_between(&own, &span->timed.unclaimed, &now);
	effort_add(&span->timed.total, &own);
	/* Markers' spans that overlap it are not around it, and keep their whole time. */
	if (span->is_call || span == lane_top(lane))
		effort_add(&activation->claimed, &own);
}

uint64_t lane_time_of(const struct open_span *span)
{
	return span->timed.ran + (span->lane ? span->lane->clock.time - span->timed.entered : 0);
}

void lane_remove(struct open_span *span)
{
	struct lane *lane = span->lane;

	if (!lane)
		return;
	if (has_activation(lane, span)) {
		struct activation *activation = map_get(&lane->activations, span->timed.row_hash);

		if (!--activation->count)
			free(map_remove(&lane->activations, span->timed.row_hash));
		span->timed.ran = lane_time_of(span);
	}
	span->lane = NULL;
	TAILQ_REMOVE(&lane->spans, span, in_lane);
	if (span->is_visible)
		TAILQ_REMOVE(&lane->visible, span, in_visible);
	lane->enclosure_count -= span->is_enclosure;
	lane->inside_count -= span->is_inside;
	lane->visible_count -= span->is_visible;
}
