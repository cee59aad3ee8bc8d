#include "consume/calls.h"

#include <inttypes.h>

#include "arch/flow.h"
#include "consume/stops.h"
#include "ir/return_table.h"

/* Frames are kept for reuse when their calls end, until a process has this many more than it uses.
 */
#define MOST_IDLE_FRAMES 65536
#define MOST_CALLS_IN_FRAME (1 << 20) /* an interpreter may make tail calls for ever */
#define MOST_GAPS 4096
#define RECENT_FRAMES 64

/*
 * What one group of one probe knows about one place on a stack. Tail calls pile up calls in it. An
 * exception or a longjmp leaves it stale, so every record checks that it follows from the last.
 */
struct frame {
	uint64_t key;
	uint64_t function;  /* the one that is running */
	uint64_t expecting; /* the entry that a jump is on its way to, or 0 */
	uint64_t touched;
	uint64_t return_address; /* of its calls, or 0 if that is not known */
	bool looping;
	bool departed; /* code that has no sites is running, and will return to a site */
	struct call_list calls;
};

struct process_calls {
	struct map frames;
	struct map choices; /* a set: the resolvers that were seen to return, and what they chose */
	struct stops stops;
	size_t sweep_at;
	struct frame *recent[RECENT_FRAMES]; /* a cache of `frames`, by place on the stack */
};

/* One record, taken apart. */
struct passage {
	const struct session_site *site;
	const struct flow *flow;
	const struct sdtrace_field *own; /* the next own field */
	struct process_calls *process;
	struct sdtrace_event *event;
	bool is_subject;
	bool frame_is_unsure; /* the stack can move, and the backend cannot see its top */
	uint64_t frame;
	uint64_t return_address; /* at an entry that has it, or 0 */
};

/* ---- Processes and frames ---- */

static void frame_free(struct frame *frame)
{
	vec_free(&frame->calls);
	free(frame);
}

static void free_frames(struct process_calls *process)
{
	struct frame *frame;

	map_each(frame, &process->frames)
		frame_free(frame);
	map_free(&process->frames);
	memset(process->recent, 0, sizeof(process->recent));
}

static void process_free(struct process_calls *process)
{
	if (!process)
		return;
	free_frames(process);
	map_free(&process->choices);
	vec_free(&process->stops.all);
	free(process);
}

static struct process_calls *process_for(struct calls *calls, pid_t pid)
{
	return map_obtain(&calls->processes, (uint64_t)pid, sizeof(struct process_calls));
}

static bool is_idle(const struct frame *frame)
{
	return frame->calls.count == 0 && !frame->expecting;
}

static void sweep(struct process_calls *process)
{
	AUTO_VEC VEC(struct frame *) idle = {0};
	struct frame *frame;

	map_each(frame, &process->frames)
		if (is_idle(frame) && !vec_push(&idle, frame))
			break;
	vec_each(one, &idle)
		frame_free(map_remove(&process->frames, (*one)->key));
	memset(process->recent, 0, sizeof(process->recent));
	process->sweep_at = 2 * process->frames.count;
}

static struct frame *frame_for(struct process_calls *process, uint64_t key)
{
	struct frame *frame = map_get(&process->frames, key);

	if (frame)
		return frame;
	if (process->frames.count >= process->sweep_at + MOST_IDLE_FRAMES)
		sweep(process);
	frame = calloc(1, sizeof(*frame));
	if (frame && !map_put(&process->frames, key, frame))
		free(take_pointer(frame));
	if (frame)
		frame->key = key;
	return frame;
}

static uint64_t forget_frames(struct process_calls *process)
{
	const struct frame *frame;
	uint64_t unseen = 0;

	map_each(frame, &process->frames)
		vec_each(call, &frame->calls)
			unseen += frame->expecting || frame->departed ||
				  call->site->site.flow.function != frame->function;
	free_frames(process);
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
	const struct frame *frame;

	if (!to)
		return;
	for (size_t i = 0; i < from->choices.capacity; i++)
		if (from->choices.entries[i].value &&
		    !map_put(&to->choices, from->choices.entries[i].key, to))
			return;
	map_each(frame, &from->frames) {
		struct frame *copy = is_idle(frame) ? NULL : frame_for(to, frame->key);

		if (copy && is_idle(copy) && vec_copy(&copy->calls, &frame->calls)) {
			struct call_list own = copy->calls;

			*copy = *frame;
			copy->calls = own;
		}
	}
}

bool calls_add_gap(struct calls *calls, const struct sdtrace_probe *probe, uint64_t time)
{
	/* The older half becomes one gap for all probes, which is only more careful. */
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
	vec_free(&calls->returning);
	nesting_free(&calls->nesting);
}

/* ---- IFUNCs ---- */

/* File names are interned, so the pointer stands for the file. */
static uint64_t choice_key(const struct session_site *site, uint64_t link_address)
{
	return hash_mix(hash_mix(hash_mix(0, site->probe->id), (uintptr_t)site->public.file),
			link_address);
}

static bool is_candidate(const struct session_site *choice, uint64_t link_address)
{
	vec_each(site, &choice->probe->sites)
		if ((*site)->public.file == choice->public.file && (*site)->site.flow.is_subject &&
		    (*site)->site.flow.function == link_address)
			return true;
	return false;
}

static int note_choice(struct passage *p, struct session_state *state)
{
	uint64_t load_bias = p->own[1].value.u64 - p->site->site.link_address;
	uint64_t chosen = p->own[0].value.u64 - load_bias;
	struct map *choices = &p->process->choices;

	/* Some resolvers only run for their effects, and choose nothing. */
	if (p->own[0].value.u64 && !map_get(choices, choice_key(p->site, chosen)) &&
	    !is_candidate(p->site, chosen))
		session_warn(state, p->event->pid,
			     "%s is not traced: it is an IFUNC that chose code at 0x%" PRIx64
			     ", which is not among its implementations in %s",
			     p->site->public.name, p->own[0].value.u64, p->site->public.file);
	return map_put(choices, choice_key(p->site, p->flow->resolver), p->process) &&
			       map_put(choices, choice_key(p->site, chosen), p->process)
		       ? 0
		       : -ENOMEM;
}

/* A choice made before the attach is not seen here; the backend then arms that function alone. */
static bool is_chosen(const struct passage *p)
{
	return !p->flow->resolver ||
	       map_get(&p->process->choices, choice_key(p->site, p->flow->function)) ||
	       !map_get(&p->process->choices, choice_key(p->site, p->flow->resolver));
}

/* ---- Records ---- */

/* File names are interned, so the pointer stands for the file. */
static uint64_t function_key(const struct session_site *site, uint64_t link_address)
{
	return hash_mix((uintptr_t)site->public.file, link_address);
}

/* Each inlined copy counts as a function of its own. */
static uint64_t own_function_key(const struct session_site *site)
{
	const struct flow *flow = &site->site.flow;

	return function_key(site, flow->function) + flow->copy;
}

static uint64_t return_address_of(const struct passage *p)
{
	const struct sdtrace_field *last = &p->own[p->flow->own_fields - 1];

	return p->flow->has_return_address && !last->error ? last->value.u64 & FLOW_ADDRESS_MASK
							   : 0;
}

static struct call_place place_of(const struct passage *p)
{
	const struct flow *flow = p->flow;
	const struct sdtrace_field *last = &p->own[flow->own_fields - 1];
	struct call_place place = {.frame = p->own[0].value.u64,
				   .return_address = p->return_address,
				   .function = own_function_key(p->site),
				   .is_inlined = flow->copy};

	if (!flow->moving_stack)
		return place;
	place.goroutine = p->own[1].value.u64;
	place.goroutine_id = flow->has_goroutine_id ? last->value.u64 : 0;
	place.frame += INT64_MAX - p->own[2].value.u64;
	return place;
}

static uint64_t take_frame(struct passage *p)
{
	uint64_t frame = p->own++->value.u64;

	if (!p->flow->moving_stack)
		return frame;
	p->own += 2;
	p->frame_is_unsure = p->own[-1].error;
	return hash_mix(hash_mix(0, p->own[-2].value.u64), p->own[-1].value.u64 - frame);
}

static bool passes_guard(const struct passage *p)
{
	const struct flow *flow = p->flow;

	if (flow->guard == GUARD_NONE)
		return true;
	if (flow->guard != GUARD_OUTSIDE)
		return flow_is_taken(flow->test, p->own[0].value.u64) ==
		       (flow->guard == GUARD_TAKEN);

	uint64_t target = p->own[0].value.u64 - (p->own[1].value.u64 - p->site->site.link_address);

	/* If its target cannot be read, the jump faults. */
	return !p->own[0].error && !flow_stays_inside(flow, target);
}

static void reset(struct frame *frame, uint64_t function)
{
	frame->function = function;
	frame->expecting = frame->return_address = 0;
	frame->looping = frame->departed = false;
	frame->calls.count = 0;
}

/* Returns 1 if this is a call, and 0 if it is a loop. */
static int enter(const struct passage *p, struct frame *frame)
{
	bool expected = frame->expecting == p->flow->function, looping = expected && frame->looping;

	/* An exception or a longjmp can have ended the calls that departed. */
	if (!expected &&
	    !(frame->departed && may_be_same_return(frame->return_address, p->return_address)))
		reset(frame, 0);
	frame->return_address = p->return_address;
	frame->function = p->flow->function;
	frame->expecting = 0;
	frame->looping = frame->departed = false;
	if (looping || !p->is_subject)
		return 0;
	if (p->flow->role == ROLE_CALL &&
	    !vec_push(&frame->calls,
		      (struct call){p->site, p->frame_is_unsure ? 0 : p->event->time}))
		return -ENOMEM;
	return 1;
}

static bool has_call_of(const struct frame *frame, uint64_t function)
{
	for (size_t i = frame->calls.count; i-- > 0;)
		if (frame->calls.items[i].site->site.flow.function == function)
			return true;
	return false;
}

/*
 * If the frame does not follow from what was seen, the call began unseen. A jump that has led back
 * into one of the frame's functions, past its entry, was only one between its pieces.
 */
static bool join(const struct passage *p, struct frame *frame)
{
	if (frame->function == p->flow->function && !frame->expecting && !frame->departed)
		return true;
	if (!frame->departed)
		reset(frame, 0);
	frame->function = p->flow->function;
	frame->departed = false;
	/* The end of an inlined copy is also passed by what has not called it. */
	return !p->is_subject || p->site->site.kind != SDTRACE_KIND_RETURN || p->flow->copy ||
	       has_call_of(frame, p->flow->function) ||
	       vec_push(&frame->calls, (struct call){p->site, 0});
}

/* An inlined call shares its host's frame, so its copy takes the bits that no address has. */
static uint64_t key_of_call(uint64_t frame, const struct flow *flow)
{
	uint64_t copy = flow->copy % UINT16_MAX + 1;

	return flow->copy ? (frame & FLOW_ADDRESS_MASK) | copy * (FLOW_ADDRESS_MASK + 1) : frame;
}

static void make_return(struct calls *calls, struct sdtrace_event *event, const struct call *call)
{
	if (unlikely(calls->nests)) {
		calls->place.function = own_function_key(call->site);
		nesting_return(&calls->nesting, &calls->place, event);
	}
	event->site = &call->site->public;
	event->call_key = key_of_call(event->call_key, &call->site->site.flow);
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

void calls_hide_returns(struct calls *calls, struct lent_event *event)
{
	while (calls->nests) {
		nesting_hide_return(&calls->nesting, &event->public);
		if (!calls->returning.count)
			break;
		calls_next_return(calls, event);
	}
	calls->returning.count = 0;
}

static int finish(struct calls *calls, const struct passage *p, struct frame *frame,
		  struct lent_event *event)
{
	size_t count = frame->calls.count;

	reset(frame, 0);
	if (count == 0)
		return 0;

	struct call last = frame->calls.items[count - 1];

	/* The function's own return is named by the site where it happened. */
	if (p->is_subject && likely(last.site->site.flow.function == p->flow->function))
		last.site = p->site;
	if (unlikely(count > 1)) {
		struct call_list others = frame->calls;

		frame->calls = calls->returning;
		calls->returning = others;
		calls->returning.count = count - 1;
	}
	event->public.tail_call = p->flow->role == ROLE_DEPARTURE;
	make_return(calls, &event->public, &last);
	return 1;
}

/* What the backend has done about a tail call that the file does not show the end of. */
static enum return_state state_of_return(const struct passage *p, const struct lent_event *event)
{
	const struct plan *plan = &p->site->site.plan;
	const struct sdtrace_field *last = &event->fields[plan->field_count - 1];

	return plan_has_return_key(plan) && !last->error && last->value.u64 < RETURN_UNFOLLOWED
		       ? (enum return_state)last->value.u64
		       : RETURN_UNFOLLOWED;
}

/* A catch block that jumps to the return address has made other calls since. */
static int follow_caller(struct calls *calls, const struct passage *p, struct frame *frame,
			 struct lent_event *event)
{
	if (p->flow->role == ROLE_RETURNED && frame->departed &&
	    !((p->own[0].value.u64 ^ p->own[1].value.u64) & FLOW_ADDRESS_MASK) &&
	    may_be_same_return(frame->return_address, p->own[1].value.u64 & FLOW_ADDRESS_MASK))
		return finish(calls, p, frame, event);
	if (calls->nests && frame->departed)
		nesting_leave(&calls->nesting, &calls->place, p->event);
	reset(frame, 0);
	return 0;
}

static int follow(struct calls *calls, struct passage *p, struct lent_event *event)
{
	const struct flow *flow = p->flow;
	uint64_t key = hash_mix(p->site->scope, p->frame);
	struct frame **recent = &p->process->recent[p->frame / 16 % RECENT_FRAMES];
	struct frame *frame = *recent;

	if (unlikely(!frame || frame->key != key))
		frame = *recent = frame_for(p->process, key);
	if (!frame)
		return -ENOMEM;
	if (unlikely(calls->gaps.count) && !is_idle(frame) &&
	    has_gap(calls, p->event, frame->touched))
		reset(frame, 0);
	frame->touched = p->event->time;
	if (unlikely(p->process->stops.unfinished))
		stops_end(&p->process->stops, p->event->tid, p->event->time);
	if (unlikely(flow_is_in_caller(flow)))
		return follow_caller(calls, p, frame, event);

	enum return_state state =
		flow->role == ROLE_DEPARTURE ? state_of_return(p, event) : RETURN_UNFOLLOWED;

	if (unlikely(state == RETURN_UNKNOWN))
		return stops_begin(&p->process->stops, p->event->tid, p->event->time) ? 0 : -ENOMEM;
	if (flow->role < ROLE_HIT) {
		int result = enter(p, frame);

		if (unlikely(calls->nests) && result > 0)
			nesting_enter(&calls->nesting, &calls->place, p->event);
		return flow->role == ROLE_CALL ? MIN(result, 0) : result;
	}
	/* A jump within an inlined call has come to the place where the last one would end. */
	if (flow->order < 0 && frame->looping)
		return 0;
	if (!join(p, frame))
		return -ENOMEM;
	if (state == RETURN_FOLLOWED && frame->calls.count < MOST_CALLS_IN_FRAME) {
		frame->departed = frame->calls.count;
		if (calls->nests && frame->calls.count)
			nesting_jump(&calls->nesting, &calls->place, p->event, 0);
		return 0;
	}
	if (flow->role == ROLE_RETURN || flow->role == ROLE_DEPARTURE)
		return finish(calls, p, frame, event);
	frame->looping = flow->role == ROLE_LOOP;
	if (unlikely(calls->nests) && flow->role == ROLE_TAIL && frame->calls.count)
		nesting_jump(&calls->nesting, &calls->place, p->event,
			     function_key(p->site, flow->target));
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
	const struct flow *flow = &site->site.flow;
	struct passage p = {site, flow,
			    event->fields + site->site.plan.field_count - flow->own_fields,
			    .event = &event->public};

	if (flow->role != ROLE_HIT && flow->role != ROLE_CHOICE) {
		p.return_address = return_address_of(&p);
		if (unlikely(calls->nests))
			calls->place = place_of(&p);
		event->public.call_key = key_of_call(p.frame = take_frame(&p), flow);
	}
	if (!flow_is_paired(flow) && likely(!calls->nests))
		return 1;
	if (!passes_guard(&p))
		return 0;
	if (unlikely(!calls->recent || calls->recent_pid != event->public.pid)) {
		calls->recent = process_for(calls, event->public.pid);
		calls->recent_pid = event->public.pid;
	}
	p.process = calls->recent;
	if (!p.process)
		return -ENOMEM;
	if (flow->role == ROLE_CHOICE)
		return note_choice(&p, state);
	p.is_subject = !flow_is_paired(flow) || (flow->is_subject && is_chosen(&p));
	if (unlikely(calls->nests) && flow->role == ROLE_ENTRY && p.is_subject)
		nesting_enter(&calls->nesting, &calls->place, p.event);
	if (flow->role == ROLE_HIT || flow->role == ROLE_ENTRY)
		return p.is_subject;
	return follow(calls, &p, event);
}
