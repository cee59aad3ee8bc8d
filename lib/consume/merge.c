#include "consume/merge.h"

#include <sys/wait.h>

#include "consume/horizon.h"

/* A loss has no time of its own. It goes first, right after its thread's last hit. */
static uint64_t order_of(const struct source *source)
{
	return source->item.lost ? 0 : source->item.ticks;
}

static void sift_down(struct merge *merge, size_t at)
{
	struct source *heap = merge->heap.items;

	for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
		if (child + 1 < merge->heap.count &&
		    order_of(&heap[child + 1]) < order_of(&heap[child]))
			child++;
		if (order_of(&heap[at]) <= order_of(&heap[child]))
			return;

		struct source moved = heap[at];

		heap[at] = heap[child];
		heap[child] = moved;
	}
}

static void note_damage(struct merge *merge, pid_t pid)
{
	merge->session->state.incomplete = true;
	if (!merge->warned_of_damage)
		session_warn(
			&merge->session->state, pid,
			"process %d has overwritten its rings, so some hits are missing and not "
			"counted",
			pid);
	merge->warned_of_damage = true;
}

static bool is_damaged(const struct ring_set *set)
{
	vec_each(ring, &set->reader.rings)
		if (ring->damaged)
			return true;
	return set->reader.damaged;
}

static bool has_items(const struct ring_set *set)
{
	vec_each(ring, &set->reader.rings)
		if (ring_has_items(ring))
			return true;
	return false;
}

static void end_round(struct merge *merge)
{
	struct session_state *state = &merge->session->state;

	state->sideband_events.count -= merge->sideband_events_taken;
	if (merge->sideband_events_taken)
		memmove(state->sideband_events.items,
			state->sideband_events.items + merge->sideband_events_taken,
			state->sideband_events.count * sizeof(struct sideband_event));
	for (size_t i = state->ring_sets.count; i-- > 0;) {
		struct ring_set *set = state->ring_sets.items[i];

		if (!merge->warned_of_damage && is_damaged(set))
			note_damage(merge, set->pid);
		if (set->finished && (merge->is_last || !has_items(set))) {
			if (set->ended)
				region_discard(&set->reader.region, 0, set->reader.region.size);
			vec_remove_unordered(&state->ring_sets, i);
			ring_set_free(set);
		}
	}
	merge->sideband_events_taken = merge->sideband_events_due = merge->ring_sets_checked =
		merge->ring_sets_due = 0;
}

/* Takes the thread's next item, from this ring or from those that it has moved on to. */
static bool read_source(const struct merge *merge, struct source *source)
{
	while (!ring_read(source->ring, &source->item)) {
		struct ring_reader *next = ring_successor(source->region, source->ring);

		if (!next)
			return false;
		ring_pass_on(source->ring, next);
		source->ring = next;
	}
	if (source->item.lost ||
	    !is_beyond_horizon(merge->horizon, &merge->clock, source->item.ticks))
		return true;
	ring_put_back(source->ring, &source->item);
	return false;
}

static int look_at_ring_set(struct merge *merge, struct ring_set *set)
{
	if (region_reader_begin(&set->reader) < 0)
		return -ENOMEM;

	uint64_t room = load_shared(&set->reader.region.ledger->room);

	if (set->reader.region.header && load_shared(&set->reader.region.header->orders_clock))
		merge->stats->has_several_threads = true;
	set->finished = set->ended || merge->is_last;
	merge->least_room = MIN(merge->least_room, room);
	vec_each(ring, &set->reader.rings) {
		uint64_t unread = ring->end - ring->tail;

		merge->is_behind |= unread && unread >= MAX(ring->size, room) / 8;
		if (unread && unread >= MAX(ring->size, room) / 64)
			merge->least_room = 0;
	}
	return 0;
}

static int add_sources(struct merge *merge, struct ring_set *set)
{
	if (!vec_reserve(&merge->heap, set->reader.rings.count))
		return -ENOMEM;
	vec_each(ring, &set->reader.rings) {
		struct source source = {.ring = ring, .region = &set->reader};

		if (!ring->is_successor && (ring_has_items(ring) || ring->successor) &&
		    read_source(merge, &source))
			merge->heap.items[merge->heap.count++] = source;
	}
	return 0;
}

/* A hit can overtake the message about the library that it was in. */
static void update_history(struct merge *merge)
{
	struct session_state *state = &merge->session->state;
	uint64_t announced = 0;

	/* The last round delivered all hits from before its last mapping and its horizon. */
	mapping_history_prune(&state->mappings, merge->prune_until);
	frames_close_files(&state->mappings.images);
	merge->prune_until = MIN(state->mappings.latest, merge->horizon);
	vec_each(set, &state->ring_sets)
		announced =
			MAX(announced, load_shared(&(*set)->reader.region.ledger->last_mapping));
	merge->synced = merge->heap.count && announced > state->mappings.latest;
	if (merge->synced)
		merge->session->backend->poll(merge->session, true);
}

static size_t count_due_sideband_events(const struct merge *merge)
{
	const struct session_state *state = &merge->session->state;
	size_t count = 0;

	while (count < state->sideband_events.count &&
	       !is_beyond_horizon(merge->horizon, &merge->clock,
				  state->sideband_events.items[count].ticks))
		count++;
	return count;
}

static char *name_address(void *context, uint64_t runtime_address)
{
	struct merge *merge = context;

	merge->names.mappings = &merge->session->state.mappings;
	merge->names.frames = &merge->frames;
	return address_name(&merge->names, merge->event.public.pid, merge->hit_ticks,
			    runtime_address);
}

int merge_begin(struct merge *merge)
{
	struct session *session = merge->session;
	struct session_state *state = &session->state;
	int result = 0;

	end_round(merge);
	merge->event.host.symbol = name_address;
	merge->event.host.context = merge;
	merge->horizon = horizon_poll(session, &merge->clock, merge->horizon);
	merge->is_last = !state->has_targets;
	merge->had_events = merge->is_behind = merge->synced = false;
	merge->least_room = UINT64_MAX;
	merge->ring_sets_due = state->ring_sets.count;
	vec_each(set, &state->ring_sets)
		if (result == 0)
			result = look_at_ring_set(merge, *set);
	clock_update(&merge->clock);
	merge->sideband_events_due = result == 0 ? count_due_sideband_events(merge) : 0;
	vec_each(set, &state->ring_sets)
		if (result == 0)
			result = add_sources(merge, *set);
	for (size_t i = merge->heap.count / 2; i-- > 0;)
		sift_down(merge, i);
	if (session->settings.mappings)
		update_history(merge);
	return result;
}

static void take_sideband(struct merge *merge)
{
	struct sideband_event *sideband =
		&merge->session->state.sideband_events.items[merge->sideband_events_taken++];
	struct sdtrace_event *event = &merge->event.public;

	if (sideband->ticks)
		merge->latest_time =
			MAX(merge->latest_time, clock_convert(&merge->clock, sideband->ticks));
	free(merge->event.text);
	merge->event.text = take_pointer(sideband->text);
	*event = (struct sdtrace_event){
		.type = sideband->type,
		.pid = sideband->pid,
		.tid = sideband->tid,
		.time = sideband->ticks ? merge->latest_time : merge->clock.now.ns,
	};
	if (sideband->type == SDTRACE_EVENT_FORK)
		calls_fork(&merge->calls, sideband->pid, sideband->value);
	else if (sideband->type != SDTRACE_EVENT_WARNING)
		calls_forget_process(&merge->calls, sideband->pid);
	if (sideband->type == SDTRACE_EVENT_FORK)
		event->child = sideband->value;
	else if (sideband->type == SDTRACE_EVENT_EXEC)
		event->file = merge->event.text;
	else if (sideband->type == SDTRACE_EVENT_WARNING)
		event->message = merge->event.text;
	else if (sideband->value == SIDEBAND_NO_STATUS)
		event->status = -1;
	else if (WIFSIGNALED(sideband->value))
		event->signal = WTERMSIG(sideband->value);
	else
		event->status = WEXITSTATUS(sideband->value);
}

static bool take_ringless_loss(struct merge *merge)
{
	while (merge->ring_sets_checked < merge->ring_sets_due) {
		struct ring_set *set =
			merge->session->state.ring_sets.items[merge->ring_sets_checked++];
		uint64_t lost = region_reader_take_lost(&set->reader);

		merge->event.public = (struct sdtrace_event){.type = SDTRACE_EVENT_LOST,
							     .pid = set->pid,
							     .time = merge->clock.now.ns,
							     .lost = lost};
		if (lost) {
			merge->event.public.lost += calls_forget_frames(&merge->calls, set->pid);
			return true;
		}
	}
	return false;
}

/* A site is announced before it is armed, but the message can be stuck behind others. */
static const struct session_site *find_site(struct merge *merge, uint32_t id)
{
	struct session *session = merge->session;

	if (unlikely(!session_site(&session->state, id)) && !merge->synced) {
		merge->synced = true;
		session->backend->poll(session, true);
	}
	return session_site(&session->state, id);
}

/* Completes an event that is not plain. False if its filter rejects it. */
static bool passes_filter(struct merge *merge)
{
	struct sdtrace_event *event = &merge->event.public;
	bool is_return = event->site->kind == SDTRACE_KIND_RETURN;
	enum verdict verdict = event_complete(&merge->event, is_return ? merge->calls.entry : NULL);

	if (verdict == VERDICT_YES)
		return true;
	merge->stats->filter_errors += verdict == VERDICT_UNKNOWN;
	if (is_return && merge->calls.nests)
		nesting_hide_return(&merge->calls.nesting, event);
	return false;
}

/*
 * Makes the event of the next call that has ended with the last. False if no such call is wanted.
 */
static NEVER_INLINE bool take_next_return(struct merge *merge)
{
	while (merge->calls.returning.count) {
		calls_next_return(&merge->calls, &merge->event);
		if (merge->event.plain_site || passes_filter(merge))
			return true;
	}
	return false;
}

void merge_add_frames(struct merge *merge)
{
	struct lent_event *event = &merge->event;

	if (!merge->has_stack_copy)
		return;
	merge->has_stack_copy = false;
	event->public.stack_cut =
		!stack_unwind(&event->stack, &merge->frames, &merge->session->state.mappings,
			      event->public.pid, merge->hit_ticks);
	event->public.frame_count = event->stack.frames.count;
}

/*
 * Returns 1 if the record makes an event. On entry the event already has its thread, and the last
 * hit's time.
 */
static ALWAYS_INLINE int take_hit(struct merge *merge, const struct ring_item *item)
{
	struct sdtrace_event *event = &merge->event.public;
	const struct session_site *site = find_site(merge, item->id);
	int result =
		site ? event_decode(&merge->event, site, item, merge->session->settings.string_size)
		     : -EPROTO;

	merge->burst.repeats_id = 0;
	if (unlikely(result < 0))
		return result;
	event->time = MAX(event->time, clock_convert(&merge->clock, item->ticks));
	event->probe = site->probe;
	event->user = site->probe->user;
	event->site = &site->public;
	event->field_count = site->public.field_count;
	event->frame_count = event->call_key = event->duration = event->stopped = 0;
	event->stack_cut = event->has_duration = event->tail_call = merge->has_stack_copy = false;
	if (merge->event.plain_site && site->flow.role == ROLE_HIT &&
	    !flow_is_paired(&site->flow)) {
		merge->burst.repeats = site;
		merge->burst.repeats_id = item->id;
		return 1;
	}

	bool is_new_stop = merge->hit_ticks != item->ticks;

	merge->hit_ticks = item->ticks;
	result = site->public.kind == SDTRACE_KIND_MARKER
			 ? 1
			 : calls_take(&merge->calls, &merge->session->state, site, &merge->event);
	if (result > 0 && !merge->event.plain_site)
		result = passes_filter(merge) || take_next_return(merge);
	if (result == 0) {
		merge->silent_records++;
		merge->silent_site = is_new_stop ? site : NULL;
	}
	merge->has_stack_copy = site->plan.stack.size;
	if (unlikely(merge->has_stack_copy) && result > 0 && !site->probe->feed)
		merge_add_frames(merge);
	return result;
}

static void take_loss(struct merge *merge, const struct source *source)
{
	const struct ring_reader *ring = source->ring;

	merge->event.public = (struct sdtrace_event){
		.type = SDTRACE_EVENT_LOST,
		.pid = ring->pid,
		.tid = ring->tid,
		.time = ring->past.last_time ? ring->past.last_time : merge->clock.now.ns,
		.lost = source->item.lost + calls_forget_frames(&merge->calls, ring->pid),
	};
}

static uint64_t next_sideband_ticks(const struct merge *merge)
{
	return merge->sideband_events_taken < merge->sideband_events_due
		       ? merge->session->state.sideband_events.items[merge->sideband_events_taken]
				 .ticks
		       : UINT64_MAX;
}

static void advance(struct merge *merge)
{
	if (!read_source(merge, merge->heap.items))
		vec_remove_unordered(&merge->heap, 0);
	if (merge->heap.count > 1)
		sift_down(merge, 0);
}

/* Takes the earliest source's hit, and lets those after it follow. */
static int begin_burst(struct merge *merge)
{
	struct sdtrace_event *event = &merge->event.public;
	const struct source *top = merge->heap.items;
	struct burst *burst = &merge->burst;

	if (unlikely(event->type != SDTRACE_EVENT_HIT))
		*event = (struct sdtrace_event){.type = SDTRACE_EVENT_HIT};
	event->pid = top->ring->pid;
	event->tid = top->ring->tid;
	event->time = merge->latest_time;

	int result = take_hit(merge, &top->item);

	if (unlikely(result == -ENOMEM))
		return result;
	burst->ring = top->ring;
	burst->span = ring_span_open(top->ring);
	burst->last_ticks = MIN(next_sideband_ticks(merge), merge->horizon);
	for (size_t child = 1; child <= 2 && child < merge->heap.count; child++)
		burst->last_ticks = MIN(burst->last_ticks, order_of(top + child));
	return result;
}

static void end_burst(struct merge *merge)
{
	struct burst *burst = &merge->burst;

	ring_span_close(&burst->span, burst->ring);
	merge->latest_time = burst->ring->past.last_time = merge->event.public.time;
	burst->ring = NULL;
	burst->repeats_id = 0;
	advance(merge);
}

/* Returns 1 with an event, and 0 with none; `is_over` is set at the round's end. */
static NEVER_INLINE int change_burst(struct merge *merge, bool *is_over)
{
	if (merge->burst.ring)
		end_burst(merge);
	if (unlikely(merge->ring_sets_checked < merge->ring_sets_due) && take_ringless_loss(merge))
		return 1;
	if (merge->sideband_events_taken < merge->sideband_events_due &&
	    (!merge->heap.count || next_sideband_ticks(merge) < order_of(merge->heap.items))) {
		take_sideband(merge);
		return 1;
	}
	*is_over = merge->heap.count == 0;
	if (*is_over)
		return 0;
	if (likely(!merge->heap.items->item.lost))
		return begin_burst(merge);
	take_loss(merge, merge->heap.items);
	advance(merge);
	return 1;
}

/*
 * Gives a hit the time that its thread has been held since the last. The reader has come no further
 * in the ring than this hit's record.
 */
static void take_held(struct merge *merge)
{
	struct thread_past *past = &merge->burst.ring->past;
	uint64_t time = merge->event.public.time;
	uint64_t distance = past->last_delivered ? time - past->last_delivered : 0;

	merge->event.held = MIN(past->held - past->held_taken, distance);
	past->held_taken = past->held;
	past->last_delivered = time;
	for (size_t i = 0; i < ARRAY_SIZE(past->silent_hits); i++) {
		merge->event.silent_hits[i] = past->silent_hits[i];
		past->silent_hits[i] = 0;
	}
	merge->burst.repeats_id = 0;
}

/* A uprobe that pairs an entry has a time of its own, but is part of that entry's hit. */
static void count_silent_hit(struct merge *merge)
{
	const struct session_site *site = take_pointer(merge->silent_site);
	size_t mechanism = (size_t)site->public.mechanism - SDTRACE_SITE_JUMP;

	if (mechanism < HIT_MECHANISMS &&
	    (site->flow.role != ROLE_CALL || site->public.mechanism != SDTRACE_SITE_UPROBE))
		merge->burst.ring->past.silent_hits[mechanism]++;
}

int merge_next(struct merge *merge)
{
	struct burst *burst = &merge->burst;

	merge->event.held = 0;
	if (unlikely(merge->calls.returning.count)) {
		memset(merge->event.silent_hits, 0, sizeof(merge->event.silent_hits));
		if (take_next_return(merge))
			return 1;
	}
	for (bool is_over = false; !is_over;) {
		struct ring_item item;
		int result;

		if (ring_span_peek(&burst->span, &item) && item.ticks <= burst->last_ticks) {
			result = take_hit(merge, &item);
			if (likely(result != -ENOMEM))
				ring_span_skip(&burst->span, &item);
		} else {
			result = change_burst(merge, &is_over);
		}
		if (unlikely(merge->calls.nests) && burst->ring) {
			if (result > 0)
				take_held(merge);
			else if (merge->silent_site)
				count_silent_hit(merge);
		}
		if (likely(result > 0) || result == -ENOMEM)
			return result;
		if (unlikely(result < 0))
			burst->ring->damaged = true;
	}
	return 0;
}

void merge_free(struct merge *merge)
{
	vec_free(&merge->heap);
	event_free(&merge->event);
	calls_free(&merge->calls);
	address_names_free(&merge->names);
	frame_table_free(&merge->frames);
}
