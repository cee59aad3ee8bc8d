/*
 * Pairing calls: which entry does a return belong to?
 *
 * The kernel's uretprobes replace the return address on the stack. That breaks whatever reads or
 * moves stacks: C++ exceptions, Go's runtime, coroutines, profilers. So no stack is ever written
 * here. A probe on returns is a set of ordinary sites, at the function's entry and at each way out,
 * and the host pairs their records. ir/call_role.h has the part that each site plays.
 *
 * Each such record carries its *frame*, the stack pointer as it was at the entry. That tells
 * recursive calls apart, and it holds when a coroutine moves to another thread or a fork copies the
 * stack, which a list of calls for each thread would not. Go moves its stacks, so there a frame is
 * the goroutine and the distance from the top of its stack. An inlined call has the frame of the
 * function around it.
 *
 * A tail call keeps its frame, so calls pile up there and one return ends them all. Where the file
 * shows the jump's target, that function has sites too, and the frame *expects* its entry. Where it
 * does not, as through the PLT or a pointer, the frame has *departed*: the monitor puts a site at
 * the return address, and the calls end there. A kernel backend cannot do that, so the jump itself
 * becomes a return with `tail_call` set. A jump back to the entry is a loop and no new call.
 *
 * Nothing announces an exception or a longjmp, which leaves a frame stale. So each record is
 * checked against the last one of its frame, and if it does not follow, the frame starts afresh.
 * That also happens after lost records, and across a time when the probe was off. A return whose
 * entry is forgotten has no duration.
 */
#include "consume/calls.h"

#include "arch/flow.h"
#include "consume/ifunc_results.h"
#include "consume/stops.h"
#include "ir/return_table.h"

#define MOST_CALLS_IN_FRAME (1 << 20) /* an interpreter may make tail calls for ever */
#define MOST_GAPS 4096

struct process_calls {
	struct call_frames frames;
	struct ifunc_results choices;
	struct stops stops;
};

/* One record, taken apart. */
struct call_record {
	const struct session_site *site;
	const struct flow *flow;
	const struct sdtrace_field *own; /* the next of the fields that the site has for pairing */
	struct process_calls *process;
	struct sdtrace_event *event;
	bool is_subject; /* the probe names this function, which is not just a tail call's callee */
	bool frame_is_unsure; /* the stack can move, and the backend cannot see its top */
	uint64_t frame;
	uint64_t return_address; /* at an entry that has it, or 0 */
};

/* ---- Processes ---- */

static void process_free(struct process_calls *process)
{
	if (!process)
		return;
	call_frames_clear(&process->frames);
	ifunc_results_free(&process->choices);
	vec_free(&process->stops.all);
	free(process);
}

static struct process_calls *process_for(struct calls *calls, pid_t pid)
{
	return map_obtain(&calls->processes, (uint64_t)pid, sizeof(struct process_calls));
}

static uint64_t forget_frames(struct process_calls *process)
{
	uint64_t unseen = call_frames_count_tail_calls(&process->frames);

	call_frames_clear(&process->frames);
	/* The record that ended a stop may be among those that were lost. */
	vec_keep(stop, &process->stops.all, stop->end);
	process->stops.unfinished = 0;
	return unseen;
}

uint64_t calls_forget_frames(struct calls *calls, pid_t pid)
{
	struct process_calls *process = map_get(&calls->processes, (uint64_t)pid);
	uint64_t unseen = 0;

	if (pid)
		return process ? forget_frames(process) : 0;
	map_each(process, &calls->processes)
		unseen += forget_frames(process);
	return unseen;
}

void calls_forget_process(struct calls *calls, pid_t pid)
{
	process_free(map_remove(&calls->processes, (uint64_t)pid));
	calls->recent = NULL;
}

void calls_fork(struct calls *calls, pid_t parent, pid_t child)
{
	const struct process_calls *from = map_get(&calls->processes, (uint64_t)parent);
	struct process_calls *to = from ? process_for(calls, child) : NULL;

	if (to && ifunc_results_copy(&to->choices, &from->choices))
		call_frames_copy(&to->frames, &from->frames);
}

bool calls_add_gap(struct calls *calls, const struct sdtrace_probe *probe, uint64_t time)
{
	/*
	 * When the list is full, its older half is merged into one gap for all probes. That can
	 * only leave more calls unpaired.
	 */
	if (calls->gaps.count == MOST_GAPS) {
		vec_keep(gap, &calls->gaps, gap - calls->gaps.items >= MOST_GAPS / 2);
		calls->gaps.items[0].probe = NULL;
	}
	return vec_push(&calls->gaps, (struct gap){probe, time});
}

static bool has_gap(const struct calls *calls, const struct sdtrace_event *event, uint64_t since)
{
	for (size_t i = calls->gaps.count; i-- > 0 && calls->gaps.items[i].time >= since;) {
		const struct gap *gap = &calls->gaps.items[i];

		if (gap->time <= event->time && (!gap->probe || gap->probe == event->probe))
			return true;
	}
	return false;
}

void calls_free(struct calls *calls)
{
	struct process_calls *process;

	map_each(process, &calls->processes)
		process_free(process);
	map_free(&calls->processes);
	vec_free(&calls->gaps);
	call_list_clear(&calls->returning);
	vec_free(&calls->returning);
	shared_drop(calls->entry);
	nesting_free(&calls->nesting);
}

/* ---- Records ---- */

/* File names are interned, so the pointer stands for the file. */
static uint64_t function_key(const struct session_site *site, uint64_t link_address)
{
	return hash_mix((uintptr_t)site->public.file, link_address);
}

uint64_t calls_function_key(const struct session_site *site)
{
	const struct flow *flow = &site->flow;

	return function_key(site, flow->function) + flow->copy;
}

static uint64_t return_address_of(const struct call_record *r)
{
	const struct sdtrace_field *last = &r->own[r->flow->own_fields - 1];

	return r->flow->has_return_address && !last->error ? last->value.u64 & FLOW_ADDRESS_MASK
							   : 0;
}

static struct call_place place_of(const struct call_record *r)
{
	const struct flow *flow = r->flow;
	const struct sdtrace_field *last = &r->own[flow->own_fields - 1];
	struct call_place place = {.frame = r->own[0].value.u64,
				   .return_address = r->return_address,
				   .function = calls_function_key(r->site),
				   .is_inlined = flow->copy};

	if (!flow->moving_stack)
		return place;
	place.goroutine = r->own[1].value.u64;
	place.goroutine_id = flow->has_goroutine_id ? last->value.u64 : 0;
	place.frame += INT64_MAX - r->own[2].value.u64;
	return place;
}

static uint64_t take_frame(struct call_record *r)
{
	uint64_t frame = r->own++->value.u64;

	if (!r->flow->moving_stack)
		return frame;
	r->own += 2;
	r->frame_is_unsure = r->own[-1].error;
	return hash_mix(hash_mix(0, r->own[-2].value.u64), r->own[-1].value.u64 - frame);
}

static bool passes_guard(const struct call_record *r)
{
	const struct flow *flow = r->flow;

	if (flow->guard == GUARD_NONE)
		return true;
	if (flow->guard != GUARD_OUTSIDE)
		return flow_is_taken(flow->test, r->own[0].value.u64) ==
		       (flow->guard == GUARD_TAKEN);

	uint64_t target =
		r->own[0].value.u64 - (r->own[1].value.u64 - r->site->public.link_address);

	/* If its target cannot be read, the jump faults. */
	return !r->own[0].error && !flow_stays_inside(flow, target);
}

static void reset(struct frame *frame, uint64_t function)
{
	frame->function = function;
	frame->expecting = frame->return_address = 0;
	frame->looping = frame->departed = false;
	call_list_clear(&frame->calls);
}

static bool open_call(const struct call_record *r, struct frame *frame, struct lent_event *event)
{
	struct call call = {.site = r->site, .time = r->frame_is_unsure ? 0 : r->event->time};

	if (!vec_reserve(&frame->calls, 1) || (unlikely(!event->plain_site) && call.time &&
					       plan_program(&r->site->plan)->counts.entry_count &&
					       !(call.entry = event_keep_entry_values(event))))
		return false;
	frame->calls.items[frame->calls.count++] = call;
	return true;
}

/* Takes an entry. Returns 1 if it is a call that the probe names, 0 if not, or -ENOMEM. */
static int enter(const struct call_record *r, struct frame *frame, struct lent_event *event)
{
	bool expected = frame->expecting == r->flow->function, looping = expected && frame->looping;

	/* An exception or a longjmp can have ended the calls that departed. */
	if (!expected &&
	    !(frame->departed && may_be_same_return(frame->return_address, r->return_address)))
		reset(frame, 0);
	frame->return_address = r->return_address;
	frame->function = r->flow->function;
	frame->expecting = 0;
	frame->looping = frame->departed = false;
	if (looping || !r->is_subject)
		return 0;
	return r->flow->role != ROLE_CALL || open_call(r, frame, event) ? 1 : -ENOMEM;
}

static bool has_call_of(const struct frame *frame, uint64_t function)
{
	for (size_t i = frame->calls.count; i-- > 0;)
		if (frame->calls.items[i].site->flow.function == function)
			return true;
	return false;
}

/*
 * Updates the frame for a record that is not an entry. If the record does not follow from the
 * frame's last one, its call began unseen. If a departed frame comes back into one of its
 * functions, past the entry, the departure was only a jump between that function's pieces.
 */
static bool join(const struct call_record *r, struct frame *frame)
{
	if (frame->function == r->flow->function && !frame->expecting && !frame->departed)
		return true;
	if (!frame->departed)
		reset(frame, 0);
	frame->function = r->flow->function;
	frame->departed = false;
	/* The end of an inlined copy proves no call, since other code can pass it too. */
	return !r->is_subject || r->site->public.kind != SDTRACE_KIND_RETURN || r->flow->copy ||
	       has_call_of(frame, r->flow->function) ||
	       vec_push(&frame->calls, (struct call){.site = r->site});
}

/* An inlined call has no frame of its own, so its copy's number goes in the unused high bits. */
static uint64_t key_of_call(uint64_t frame, const struct flow *flow)
{
	uint64_t copy = flow->copy % UINT16_MAX + 1;

	return flow->copy ? (frame & FLOW_ADDRESS_MASK) | copy * (FLOW_ADDRESS_MASK + 1) : frame;
}

/* Takes over what the call's entry has kept. */
static void make_return(struct calls *calls, struct sdtrace_event *event, const struct call *call)
{
	if (unlikely(calls->entry))
		shared_drop(calls->entry);
	calls->entry = call->entry;
	if (unlikely(calls->nests)) {
		calls->place.function = calls_function_key(call->site);
		nesting_return(&calls->nesting, &calls->place, event);
	}
	event->site = &call->site->public;
	event->call_key = key_of_call(event->call_key, &call->site->flow);
	event->has_duration = call->time && !event->tail_call;
	event->duration =
		event->has_duration && event->time > call->time ? event->time - call->time : 0;
	event->stopped = 0;
	if (unlikely(calls->recent->stops.all.count) && event->duration) {
		event->stopped = MIN(stops_since(&calls->recent->stops, event->tid, call->time),
				     event->duration);
		event->duration -= event->stopped;
	}
}

void calls_next_return(struct calls *calls, struct lent_event *event)
{
	make_return(calls, &event->public, &calls->returning.items[--calls->returning.count]);
}

/* Ends all calls of the frame. The innermost makes this event, and `returning` gets the others. */
static int finish(struct calls *calls, const struct call_record *r, struct frame *frame,
		  struct lent_event *event)
{
	if (frame->calls.count == 0) {
		reset(frame, 0);
		return 0;
	}

	struct call last = frame->calls.items[--frame->calls.count];

	/* The function's own return is named by the site where it happened. */
	if (r->is_subject && likely(last.site->flow.function == r->flow->function))
		last.site = r->site;
	if (unlikely(frame->calls.count))
		SWAP(frame->calls, calls->returning);
	reset(frame, 0);
	event->public.tail_call = r->flow->role == ROLE_DEPARTURE;
	make_return(calls, &event->public, &last);
	return 1;
}

/* What the backend has done about a tail call whose target the file does not show. */
static enum return_state state_of_return(const struct call_record *r,
					 const struct lent_event *event)
{
	const struct sdtrace_field *last = &event->fields[r->site->field_count - 1];

	return plan_program(&r->site->plan)->counts.needs & NEEDS_RETURN_TABLE && !last->error &&
			       last->value.u64 < RETURN_UNFOLLOWED
		       ? (enum return_state)last->value.u64
		       : RETURN_UNFOLLOWED;
}

/*
 * Takes a record from the caller of a tail call. Reaching the return address counts as a return
 * only if that address is also the last one returned to. A catch block that jumps there has made
 * other calls since.
 */
static int follow_caller(struct calls *calls, const struct call_record *r, struct frame *frame,
			 struct lent_event *event)
{
	if (r->flow->role == ROLE_RETURNED && frame->departed &&
	    !((r->own[0].value.u64 ^ r->own[1].value.u64) & FLOW_ADDRESS_MASK) &&
	    may_be_same_return(frame->return_address, r->own[1].value.u64 & FLOW_ADDRESS_MASK))
		return finish(calls, r, frame, event);
	if (calls->nests && frame->departed)
		nesting_leave(&calls->nesting, &calls->place, r->event);
	reset(frame, 0);
	return 0;
}

static int follow(struct calls *calls, struct call_record *r, struct lent_event *event)
{
	const struct flow *flow = r->flow;
	struct frame *frame = call_frames_at(&r->process->frames, r->site->scope, r->frame);

	if (!frame)
		return -ENOMEM;
	if (unlikely(calls->gaps.count) && !frame_is_idle(frame) &&
	    has_gap(calls, r->event, frame->touched))
		reset(frame, 0);
	frame->touched = r->event->time;
	if (unlikely(r->process->stops.unfinished))
		stops_end(&r->process->stops, r->event->tid, r->event->time);
	if (unlikely(flow_is_in_caller(flow)))
		return follow_caller(calls, r, frame, event);

	enum return_state state =
		flow->role == ROLE_DEPARTURE ? state_of_return(r, event) : RETURN_UNFOLLOWED;

	if (unlikely(state == RETURN_UNKNOWN))
		return stops_begin(&r->process->stops, r->event->tid, r->event->time) ? 0 : -ENOMEM;
	if (flow->role < ROLE_HIT) {
		int result = enter(r, frame, event);

		if (unlikely(calls->nests) && result > 0)
			nesting_enter(&calls->nesting, &calls->place, r->event);
		return flow->role == ROLE_CALL ? MIN(result, 0) : result;
	}
	/* A jump within an inlined call has landed on an end site, and ends no call. */
	if (flow->order < 0 && frame->looping)
		return 0;
	if (!join(r, frame))
		return -ENOMEM;
	if (state == RETURN_FOLLOWED && frame->calls.count < MOST_CALLS_IN_FRAME) {
		frame->departed = frame->calls.count;
		if (calls->nests && frame->calls.count)
			nesting_jump(&calls->nesting, &calls->place, r->event, 0);
		return 0;
	}
	if (flow->role == ROLE_RETURN || flow->role == ROLE_DEPARTURE)
		return finish(calls, r, frame, event);
	frame->looping = flow->role == ROLE_LOOP;
	if (unlikely(calls->nests) && flow->role == ROLE_TAIL && frame->calls.count)
		nesting_jump(&calls->nesting, &calls->place, r->event,
			     function_key(r->site, flow->target));
	if (flow->role == ROLE_TAIL_INSIDE && frame->calls.count == 0)
		reset(frame, 0);
	else if (flow->role == ROLE_TAIL_INSIDE)
		frame->function = flow->target;
	else
		frame->expecting = frame->looping ? flow->function : flow->target;
	return 0;
}

int calls_take(struct calls *calls, struct session_state *state, const struct session_site *site,
	       struct lent_event *event)
{
	const struct flow *flow = &site->flow;
	struct call_record r = {site, flow, event->fields + site->field_count - flow->own_fields,
				.event = &event->public};

	if (flow->role != ROLE_HIT && flow->role != ROLE_CHOICE) {
		r.return_address = return_address_of(&r);
		if (unlikely(calls->nests))
			calls->place = place_of(&r);
		if (unlikely(site->probe->witness) && event->plain_site && site->public.field_count)
			calls->place.argument = event->fields[0].value.u64;
		event->public.call_key = key_of_call(r.frame = take_frame(&r), flow);
	}
	if (!flow_is_paired(flow) && likely(!calls->nests))
		return 1;
	if (!passes_guard(&r))
		return 0;
	if (unlikely(!calls->recent || calls->recent_pid != event->public.pid)) {
		calls->recent = process_for(calls, event->public.pid);
		calls->recent_pid = event->public.pid;
	}
	r.process = calls->recent;
	if (!r.process)
		return -ENOMEM;
	if (flow->role == ROLE_CHOICE)
		return ifunc_results_add(&r.process->choices, state, site, r.event->pid,
					 r.own[0].value.u64, r.own[1].value.u64)
			       ? 0
			       : -ENOMEM;
	r.is_subject = !flow_is_paired(flow) ||
		       (flow->is_subject &&
			(!flow->resolver || ifunc_results_allow(&r.process->choices, site)));
	if (unlikely(calls->nests) && flow->role == ROLE_ENTRY && r.is_subject)
		nesting_enter(&calls->nesting, &calls->place, r.event);
	if (flow->role == ROLE_HIT || flow->role == ROLE_ENTRY)
		return r.is_subject;
	return follow(calls, &r, event);
}
