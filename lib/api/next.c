/* Delivering events, and waiting for them. */
#include <poll.h>
#include <sched.h>

#include "api/tracer.h"

/*
 * Each look at the rings takes a processor from the target. They are looked at more rarely if they
 * are large and nearly empty, or have long been quiet; but often enough that a thread which starts
 * firing flat out does not fill a default ring.
 */
#define SHORTEST_POLL (NS_PER_MS / 2)
#define LONGEST_POLL (4 * NS_PER_MS)
#define POLL_WITHOUT_RINGS (32 * NS_PER_MS)
#define QUIET_PER_POLL 32
#define BYTES_PER_NS 4 /* faster than a thread writes small records */

/*
 * After a well filled ring, the reader polls eagerly for this long: the writer may be waiting, and
 * will soon fill the ring again.
 */
#define EAGER_TIME (NS_PER_MS / 10)

#define HITS_PER_LOOK 4096 /* at the clock, while tables take all hits */

/* Setting the timer also clears its readiness, so that sdtrace_fd() stops being readable. */
static void restart_timer(struct sdtrace *tracer, uint64_t now)
{
	uint64_t by_silence = (now - tracer->last_activity) / QUIET_PER_POLL;
	uint64_t by_room = tracer->stats.hits || tracer->stats.aggregated
				   ? tracer->merge.least_room / BYTES_PER_NS
				   : 0;
	uint64_t interval = MIN(MAX(MAX(by_silence, by_room), SHORTEST_POLL), LONGEST_POLL);

	tracer_set_timer(tracer,
			 tracer->session.state.ring_sets.count ? interval : POLL_WITHOUT_RINGS);
}

/* The kernel shows the status of a set-uid command only to us, its parent. */
static void on_exit_event(struct sdtrace *tracer, struct sdtrace_event *event)
{
	int status = tracer_reap(tracer, event->pid);

	if (event->status >= 0 || status == SIDEBAND_NO_STATUS)
		return;
	event->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	event->status = WIFSIGNALED(status) ? 0 : WEXITSTATUS(status);
}

/*
 * Works as merge_next() does, but first gives the ABANDON, SUSPEND and RESUME events that the next
 * record has brought to light. The record's own event waits meanwhile.
 */
static int next_with_nesting(struct sdtrace *tracer)
{
	struct merge *merge = &tracer->merge;
	struct nesting *nesting = &merge->calls.nesting;
	struct sdtrace_event *event = &merge->event.public;

	if (!nesting->changes.count) {
		int result = merge_next(merge);

		if (result < 0 || nesting->out_of_memory)
			return -ENOMEM;
		tracer->has_event_waiting = result;
		if (result && event->type == SDTRACE_EVENT_HIT &&
		    event->site->kind != SDTRACE_KIND_ENTRY &&
		    event->site->kind != SDTRACE_KIND_RETURN)
			event->call_id = event->goroutine = 0;
		else if (result && event->type == SDTRACE_EVENT_LOST)
			nesting_forget(nesting, event->pid, event->tid);
		else if (result &&
			 (event->type == SDTRACE_EVENT_EXEC || event->type == SDTRACE_EVENT_EXIT))
			nesting_forget(nesting, event->pid, 0);
	}
	if (!nesting_next(nesting))
		return tracer->has_event_waiting;
	merge->burst.repeats_id = 0;
	return 1;
}

static int next_in_round(struct sdtrace *tracer)
{
	return unlikely(tracer->merge.calls.nests) ? next_with_nesting(tracer)
						   : merge_next(&tracer->merge);
}

static int lend(struct sdtrace *tracer, const struct sdtrace_event **out)
{
	struct nesting *nesting = &tracer->merge.calls.nesting;
	struct sdtrace_event *event =
		unlikely(nesting->changes.count) ? &nesting->event : &tracer->merge.event.public;

	tracer->merge.had_events = true;
	if (likely(event->type == SDTRACE_EVENT_HIT))
		tracer->stats.hits++;
	else if (event->type == SDTRACE_EVENT_LOST)
		tracer->stats.lost += event->lost;
	else if (event->type == SDTRACE_EVENT_EXIT)
		on_exit_event(tracer, event);
	*out = event;
	return 1;
}

static bool take_wake(struct sdtrace *tracer)
{
	return unlikely(__atomic_load_n(&tracer->woken, __ATOMIC_RELAXED)) &&
	       __atomic_exchange_n(&tracer->woken, 0, __ATOMIC_ACQUIRE);
}

static void drain_wake_fd(const struct sdtrace *tracer)
{
	uint64_t count;

	(void)!read(tracer->wake_fd, &count, sizeof(count));
}

static int interrupted(struct sdtrace *tracer)
{
	drain_wake_fd(tracer);
	return fail(&tracer->error, EINTR, "woken by sdtrace_wake");
}

static void sleep_a_while(struct sdtrace *tracer, uint64_t now, uint64_t deadline)
{
	struct pollfd anything = {tracer->session.epoll_fd, POLLIN, 0};
	struct timespec most = {0, (long)MIN(deadline - now, POLL_WITHOUT_RINGS)};

	if (now < tracer->eager_until) {
		sched_yield();
		return;
	}
	restart_timer(tracer, now);
	if (!__atomic_load_n(&tracer->woken, __ATOMIC_SEQ_CST))
		ppoll(&anything, 1, &most, NULL);
	drain_wake_fd(tracer);
}

/* Returns 1 with an event in hand, or 0 if the new round is empty. */
static int begin_round(struct sdtrace *tracer)
{
	/* After a failed CHECK the targets are restored, and the last round reports it. */
	if (unlikely(tracer->session.state.failure.code == ENOTRECOVERABLE) &&
	    tracer->phase == PHASE_RUNNING) {
		tracer->session.state.incomplete = true;
		tracer_stop(tracer, NULL);
	}

	int result = merge_begin(&tracer->merge);

	tracer->stats.lost_exact =
		!tracer->session.state.incomplete && !tracer->session.state.lost_is_bound;
	return result < 0 ? result : next_in_round(tracer);
}

static int wait_for_round(struct sdtrace *tracer, int timeout_ms)
{
	struct merge *merge = &tracer->merge;
	struct session_state *state = &tracer->session.state;
	uint64_t now = monotonic_ns();
	uint64_t deadline = timeout_ms < 0 ? UINT64_MAX : now + (uint64_t)timeout_ms * NS_PER_MS;

	if (merge->had_events)
		tracer->last_activity = now;
	if (merge->is_behind)
		tracer->eager_until = now + EAGER_TIME;

	/* Reading right behind a writer would only take its cache lines from it, so rest first. */
	bool rest = merge->had_events && !merge->is_behind && state->has_targets &&
		    timeout_ms != 0 && state->sideband_events.count == merge->sideband_events_taken;

	for (;; rest = true) {
		if (rest)
			sleep_a_while(tracer, now, deadline);
		if (take_wake(tracer))
			return interrupted(tracer);

		int result = begin_round(tracer);

		if (result)
			return result < 0 ? fail_memory(&tracer->error) : 1;
		if (merge->is_last && !state->ring_sets.count && !state->sideband_events.count)
			return state->failure.code ? fail(&tracer->error, state->failure.code, "%s",
							  state->failure.text)
						   : 0;
		now = monotonic_ns();
		if (merge->is_last) {
			deadline = MAX(deadline, now);
			tracer->eager_until = now + EAGER_TIME;
		} else if (now >= deadline) {
			restart_timer(tracer, now);
			drain_wake_fd(tracer);
			return fail(&tracer->error, EAGAIN, "no event came in time");
		}
	}
}

/* Has the tables take the event in hand, and keeps it for the host unless they use it up. */
static void offer(struct sdtrace *tracer)
{
	const struct sdtrace_event *event;

	lend(tracer, &event);
	if (tables_take(&tracer->tables, event)) {
		tracer->stats.hits--;
		tracer->stats.aggregated++;
	} else if (event->type == SDTRACE_EVENT_HIT || !event->call_id ||
		   tracer->flags & SDTRACE_NESTING) {
		tracer->tables.waiting = event;
	}
}

static int time_is_up(struct sdtrace *tracer)
{
	tracer->last_activity = monotonic_ns();
	restart_timer(tracer, tracer->last_activity);
	drain_wake_fd(tracer);
	return fail(&tracer->error, EAGAIN, "no event came in time");
}

/* A timeout runs from the first look at the clock, which most calls never need. */
struct timeout {
	int milliseconds;
	uint64_t deadline; /* or 0 */
};

static int milliseconds_left(struct timeout *timeout)
{
	if (timeout->milliseconds <= 0)
		return timeout->milliseconds;

	uint64_t now = monotonic_ns();

	if (!timeout->deadline)
		timeout->deadline = now + (uint64_t)timeout->milliseconds * NS_PER_MS;
	return (int)((timeout->deadline - MIN(now, timeout->deadline) + NS_PER_MS - 1) / NS_PER_MS);
}

/* Works as wait_for_round() does, but a call that has had one round keeps to its deadline. */
static int next_round(struct sdtrace *tracer, int timeout_ms, bool has_had_one)
{
	int result = tracer_check(tracer, PHASE_RUNNING | PHASE_STOPPED, "sdtrace_next");

	if (result < 0 || !tracer->session.backend)
		return result;
	return has_had_one && !timeout_ms && !tracer->merge.is_last
		       ? time_is_up(tracer)
		       : wait_for_round(tracer, timeout_ms);
}

/* Most hits end in a table, so this goes on until there is an event for the host, or time is up. */
static int next_with_tables(struct sdtrace *tracer, int timeout_ms,
			    const struct sdtrace_event **out)
{
	struct timeout timeout = {.milliseconds = timeout_ms};
	struct tables *tables = &tracer->tables;
	bool has_had_round = false;

	for (size_t turn = 1; !(*out = tables_next(tables)); turn++) {
		if (unlikely(tables->out_of_memory)) {
			tables->out_of_memory = false;
			return fail(&tracer->error, ENOMEM, "a table has run out of memory");
		}
		if (take_wake(tracer))
			return interrupted(tracer);
		if (turn % HITS_PER_LOOK == 0 && timeout_ms > 0 && !milliseconds_left(&timeout))
			return time_is_up(tracer);

		int result = merge_repeat(&tracer->merge) ? 1 : next_in_round(tracer);

		if (unlikely(result < 0))
			return fail_memory(&tracer->error);
		if (result == 0) {
			result = next_round(tracer, milliseconds_left(&timeout), has_had_round);
			has_had_round = true;
		}
		if (likely(result > 0))
			offer(tracer);
		else if (result == -EAGAIN || result == -EINTR || !tracer->merge.is_last ||
			 !tables_finish(tables))
			return result;
	}
	return 1;
}

/* Any request tells the monitor which thread must never wait for room. */
static void announce_reader(struct sdtrace *tracer)
{
	struct client *client = &tracer->session.client;

	if (client->sender != gettid() && tracer->owner == getpid())
		client_request(client, (struct message){.type = REQUEST_SYNC}, NULL, -1, NULL);
}

/* All of sdtrace_next() but its fast path, which is for a run of plain hits of one site. */
static NEVER_INLINE int next(struct sdtrace *tracer, int timeout_ms,
			     const struct sdtrace_event **event)
{
	if (unlikely(!tracer || !event))
		return tracer ? fail(&tracer->error, EINVAL,
				     "sdtrace_next: there is nowhere to put the event")
			      : -EINVAL;
	*event = NULL;
	if (take_wake(tracer))
		return interrupted(tracer);
	if (unlikely(tracer->session.client.host_may_wait))
		announce_reader(tracer);
	if (unlikely(tracer->tables.made)) {
		int result = next_with_tables(tracer, timeout_ms, event);

		tracer->merge.burst.repeats_id = 0; /* the fast path knows no tables */
		return result;
	}

	int result = next_in_round(tracer);

	if (likely(result > 0))
		return lend(tracer, event);
	if (result < 0)
		return fail_memory(&tracer->error);
	result = tracer_check(tracer, PHASE_RUNNING | PHASE_STOPPED, "sdtrace_next");
	if (result < 0 || !tracer->session.backend)
		return result;
	result = wait_for_round(tracer, timeout_ms);
	return result > 0 ? lend(tracer, event) : result;
}

int sdtrace_next(struct sdtrace *tracer, int timeout_ms, const struct sdtrace_event **event)
{
	if (unlikely(!tracer || !event || __atomic_load_n(&tracer->woken, __ATOMIC_RELAXED) ||
		     tracer->session.client.host_may_wait) ||
	    !merge_repeat(&tracer->merge))
		return next(tracer, timeout_ms, event);
	tracer->stats.hits++;
	*event = &tracer->merge.event.public;
	return 1;
}

int sdtrace_fd(const struct sdtrace *tracer)
{
	return tracer ? tracer->session.epoll_fd : -EINVAL;
}

void sdtrace_wake(struct sdtrace *tracer)
{
	int saved = errno;

	if (!tracer)
		return;
	__atomic_store_n(&tracer->woken, 1, __ATOMIC_SEQ_CST);
	(void)!write(tracer->wake_fd, &(uint64_t){1}, sizeof(uint64_t));
	errno = saved;
}
