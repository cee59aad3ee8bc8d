#include "consume/nesting.h"

#include "backend/session_state.h"

/* Frames of one stack are rarely further apart than this, and the tops of two stacks always are. */
#define NEAR ((uint64_t)6 << 10)
#define NEAR_BITS 13

/* Further below its caller than this, a frame is surely on another stack. */
#define STACK_REACH ((uint64_t)8 << 20)

#define MOST_OPEN_CALLS ((size_t)1 << 20) /* in a process */
#define ANY_FUNCTION UINT64_MAX

struct open_call {
	uint64_t id; /* 0 if its entry is not probed */
	uint64_t frame;
	uint64_t function;
	uint64_t return_address; /* or 0 */
	uint64_t jumps_to;	 /* by a tail call, or 0 */
	uint64_t probes;	 /* a bit for each that has seen it begin */
	bool is_watched;	 /* by a probe on returns */
	bool is_inlined;
};

/* Never empty for longer than one record. */
struct run {
	VEC(struct open_call) calls; /* outermost first */
	struct run *outer; /* on its track; NULL for the first, and when it is suspended */
	bool is_elsewhere; /* it is not on the stack of the first run */
};

/* What a thread or a goroutine is running. */
struct track {
	struct run *inner;
	uint64_t goroutine_id;
};

struct process_nesting {
	struct map tracks;    /* by tid, or by the address of a goroutine */
	struct map suspended; /* a set of runs, by their addresses */
	struct map near;      /* those runs, by the high bits of their frames */
	size_t open_calls;
};

/* One record's view of it all. */
struct visit {
	struct nesting *nesting;
	struct process_nesting *process;
	struct track *track;
	const struct call_place *place;
	const struct sdtrace_event *hit;
};

static struct open_call *top_of(const struct run *run)
{
	return &run->calls.items[run->calls.count - 1];
}

static void run_free(struct process_nesting *process, struct run *run)
{
	process->open_calls -= run->calls.count;
	vec_free(&run->calls);
	free(run);
}

static void tell(const struct visit *v, enum sdtrace_event_type type, const struct open_call *call)
{
	struct nesting_change change = {type,	      v->hit->pid, v->hit->tid,
					v->hit->time, call->id,	   v->track->goroutine_id};

	v->nesting->out_of_memory |= call->id && !vec_push(&v->nesting->changes, change);
}

/* ---- Runs ---- */

static void drop_inner_run(const struct visit *v)
{
	struct run *run = v->track->inner;

	v->track->inner = run->outer;
	run_free(v->process, run);
}

static void abandon_top(const struct visit *v, struct run *run)
{
	tell(v, SDTRACE_EVENT_ABANDON, top_of(run));
	run->calls.count--;
	v->process->open_calls--;
}

static void suspend_inner_run(const struct visit *v)
{
	struct run *run = v->track->inner;
	bool is_kept = map_put(&v->process->suspended, (uintptr_t)run, run);

	for (size_t i = run->calls.count; i-- > 0;) {
		tell(v, SDTRACE_EVENT_SUSPEND, &run->calls.items[i]);
		is_kept = is_kept &&
			  map_put(&v->process->near, run->calls.items[i].frame >> NEAR_BITS, run);
	}
	v->nesting->out_of_memory |= !is_kept;
	v->track->inner = take_pointer(run->outer);
	if (!map_get(&v->process->suspended, (uintptr_t)run))
		run_free(v->process, run);
}

/* A thread runs one coroutine at a time. */
static void push_run(const struct visit *v, struct run *run)
{
	while (v->track->inner && v->track->inner->is_elsewhere)
		suspend_inner_run(v);
	run->outer = v->track->inner;
	v->track->inner = run;
}

static bool is_near(const struct run *run, uint64_t frame)
{
	return frame + NEAR >= top_of(run)->frame && frame <= run->calls.items[0].frame + NEAR;
}

static struct run *take_suspended_run(const struct visit *v)
{
	struct process_nesting *process = v->process;
	uint64_t frame = v->place->frame;
	const uint64_t places[] = {frame, frame + NEAR, frame - NEAR};
	struct run *run = NULL;

	for (size_t i = 0; !run && i < ARRAY_SIZE(places); i++) {
		run = map_get(&process->near, places[i] >> NEAR_BITS);
		if (run && !is_near(run, frame))
			run = NULL;
	}
	if (!run)
		return NULL;
	map_remove(&process->suspended, (uintptr_t)run);
	vec_each(call, &run->calls)
		if (map_get(&process->near, call->frame >> NEAR_BITS) == run)
			map_remove(&process->near, call->frame >> NEAR_BITS);
	return run;
}

/* Calls up to `last_over` have ended. A run that goes on is put on the track. */
static void resume(const struct visit *v, struct run *run, uint64_t last_over)
{
	while (run->calls.count && top_of(run)->frame <= last_over)
		abandon_top(v, run);
	if (!run->calls.count) {
		run_free(v->process, run);
		return;
	}
	run->is_elsewhere = false;
	push_run(v, run);
	run->is_elsewhere = run->outer;
	vec_each(call, &run->calls)
		tell(v, SDTRACE_EVENT_RESUME, call);
}

/* Another thread was running the coroutine, and has had no record since. */
static struct run *take_run_of_other_thread(const struct visit *v)
{
	for (size_t i = 0; i < v->process->tracks.capacity; i++) {
		const struct map_entry *entry = &v->process->tracks.entries[i];
		struct track *track = entry->value;
		struct sdtrace_event there = {
			.pid = v->hit->pid, .tid = (pid_t)entry->key, .time = v->hit->time};

		if (track && !track->goroutine_id && track->inner &&
		    is_near(track->inner, v->place->frame)) {
			suspend_inner_run(
				&(struct visit){v->nesting, v->process, track, v->place, &there});
			return take_suspended_run(v);
		}
	}
	return NULL;
}

/* Makes the frame's run the track's inner one, and returns it. NULL if it is in none. */
static struct run *come_to_frame(const struct visit *v, bool is_return)
{
	uint64_t frame = v->place->frame;
	struct run *run = v->track->inner;

	while (run && !v->place->goroutine && !is_near(run, frame))
		run = run->outer;
	if (run) {
		while (v->track->inner != run)
			suspend_inner_run(v);
		return run;
	}
	run = v->place->goroutine ? NULL : take_suspended_run(v);
	if (!run && is_return && !v->place->goroutine)
		run = take_run_of_other_thread(v);
	if (!run)
		return NULL;
	resume(v, run, is_return || v->place->is_inlined ? frame - 1 : frame);
	return v->track->inner && is_near(v->track->inner, frame) ? v->track->inner : NULL;
}

static struct run *start_run(const struct visit *v)
{
	const struct run *inner = v->track->inner;
	struct run *run = calloc(1, sizeof(*run));

	if (!run || !vec_reserve(&run->calls, 1)) {
		free(run);
		return NULL;
	}
	push_run(v, run);
	run->is_elsewhere = run->outer && (run->outer != inner ||
					   top_of(inner)->frame - v->place->frame > STACK_REACH);
	return run;
}

/* ---- Tracks ---- */

static void clear_track(struct process_nesting *process, struct track *track)
{
	for (struct run *run; track && (run = track->inner); run_free(process, run))
		track->inner = run->outer;
}

static void process_free(struct process_nesting *process)
{
	struct track *track;
	struct run *run;

	if (!process)
		return;
	map_each(track, &process->tracks)
		clear_track(process, track);
	map_each(run, &process->suspended)
		run_free(process, run);
	map_free_values(&process->tracks);
	map_free(&process->suspended);
	map_free(&process->near);
	free(process);
}

static uint64_t track_key(const struct visit *v)
{
	return v->place->goroutine ? v->place->goroutine : (uint64_t)v->hit->tid;
}

/* False if there is nothing to visit. */
static bool begin_visit(struct visit *v, bool may_add)
{
	struct nesting *nesting = v->nesting;

	v->process = may_add ? map_obtain(&nesting->processes, (uint64_t)v->hit->pid,
					  sizeof(*v->process))
			     : map_get(&nesting->processes, (uint64_t)v->hit->pid);
	if (v->process)
		v->track = map_obtain(&v->process->tracks, track_key(v), sizeof(*v->track));
	nesting->out_of_memory |= (may_add || v->process) && !v->track;
	return v->track;
}

/* Threads come and go unannounced, so one with no open call is not remembered. */
static void end_visit(const struct visit *v)
{
	if (v->track->inner && !v->track->inner->calls.count)
		drop_inner_run(v);
	if (!v->track->inner && !v->place->goroutine)
		free(map_remove(&v->process->tracks, track_key(v)));
}

static void abandon_all(const struct visit *v)
{
	for (; v->track->inner; drop_inner_run(v))
		while (v->track->inner->calls.count)
			abandon_top(v, v->track->inner);
}

/* Go gives the descriptor of a goroutine that has ended to a new one. */
static void identify_goroutine(const struct visit *v)
{
	uint64_t id = v->place->goroutine_id;

	if (id && id != v->track->goroutine_id) {
		abandon_all(v);
		v->track->goroutine_id = id;
	} else if (v->place->goroutine && !v->track->goroutine_id) {
		v->track->goroutine_id = ++v->nesting->last_goroutine_id;
	}
}

/* ---- Records ---- */

static uint64_t probe_bit(const struct sdtrace_event *hit)
{
	return UINT64_C(1) << hit->probe->id % 64;
}

/* Whether another probe has just seen this call begin. Only the kernel takes them in any order. */
static bool has_begun(const struct visit *v, const struct open_call *call)
{
	const struct sdtrace_site *site = v->hit->site;

	return call->frame == v->place->frame && call->function == v->place->function &&
	       !(call->probes & probe_bit(v->hit)) &&
	       (site->kind != SDTRACE_KIND_ENTRY || !call->is_watched ||
		site->mechanism == SDTRACE_SITE_UPROBE);
}

/* An inlined copy whose end has no site is not taken to hold whatever follows it. */
static bool is_over(const struct open_call *call, uint64_t frame)
{
	return call->frame < frame || (call->is_inlined && !call->is_watched);
}

/* Makes the frame's calls the innermost, and returns their run. */
static struct run *unwind_to_frame(const struct visit *v)
{
	struct run *run = come_to_frame(v, true);

	while (run && run->calls.count && is_over(top_of(run), v->place->frame))
		abandon_top(v, run);
	return run;
}

/* Ends the calls whose frames a new one takes over. */
static void make_way(const struct visit *v, struct run *run)
{
	const struct call_place *place = v->place;
	size_t alive = run->calls.count;

	while (alive && is_over(&run->calls.items[alive - 1], place->frame))
		alive--;
	for (size_t i = alive; i-- > 0 && run->calls.items[i].frame == place->frame;) {
		struct open_call *call = &run->calls.items[i];

		if (place->is_inlined && !call->is_inlined)
			break;
		if ((call->jumps_to == place->function || call->jumps_to == ANY_FUNCTION) &&
		    may_be_same_return(call->return_address, place->return_address)) {
			call->jumps_to = 0;
			break;
		}
		if (!place->is_inlined || call->function == place->function)
			alive = i;
	}
	while (run->calls.count > alive)
		abandon_top(v, run);
}

static struct open_call *begin_call(const struct visit *v)
{
	struct open_call call = {.frame = v->place->frame,
				 .function = v->place->function,
				 .return_address = v->place->return_address,
				 .is_inlined = v->place->is_inlined};
	struct run *run = come_to_frame(v, false);

	if (run && has_begun(v, top_of(run))) {
		if (!top_of(run)->id || v->hit->site->kind != SDTRACE_KIND_ENTRY)
			return top_of(run);
		call.probes = top_of(run)->probes; /* each probe on entries has a call of its own */
	} else if (run) {
		make_way(v, run);
	} else {
		run = start_run(v);
	}
	if (!run || !vec_push(&run->calls, call))
		return NULL;
	v->process->open_calls++;
	return top_of(run);
}

void nesting_enter(struct nesting *nesting, const struct call_place *place,
		   struct sdtrace_event *hit)
{
	struct visit v = {.nesting = nesting, .place = place, .hit = hit};

	if (!begin_visit(&v, true))
		return;
	identify_goroutine(&v);
	if (v.process->open_calls >= MOST_OPEN_CALLS)
		abandon_all(&v);

	struct open_call *call = begin_call(&v);

	nesting->out_of_memory |= !call;
	if (call) {
		call->probes |= probe_bit(hit);
		if (hit->site->kind == SDTRACE_KIND_ENTRY)
			hit->call_id = call->id = ++nesting->last_call_id;
		else
			call->is_watched = true;
	}
	hit->goroutine = v.track->goroutine_id;
	end_visit(&v);
}

/* Calls that share the frame stay: one return ends them all, and its records come in any order. */
void nesting_return(struct nesting *nesting, const struct call_place *place,
		    struct sdtrace_event *hit)
{
	struct visit v = {.nesting = nesting, .place = place, .hit = hit};

	hit->call_id = hit->goroutine = 0;
	if (!begin_visit(&v, false))
		return;

	struct run *run = unwind_to_frame(&v);

	for (size_t i = run ? run->calls.count : 0;
	     i-- > 0 && run->calls.items[i].frame == place->frame;) {
		struct open_call *call = &run->calls.items[i];

		if (call->function != place->function)
			continue;
		hit->call_id = call->id;
		memmove(call, call + 1, (--run->calls.count - i) * sizeof(*call));
		v.process->open_calls--;
		break;
	}
	hit->goroutine = v.track->goroutine_id;
	end_visit(&v);
}

void nesting_jump(struct nesting *nesting, const struct call_place *place,
		  const struct sdtrace_event *hit, uint64_t function)
{
	struct visit v = {.nesting = nesting, .place = place, .hit = hit};

	if (!begin_visit(&v, false))
		return;

	struct run *run = unwind_to_frame(&v);

	if (run && run->calls.count && top_of(run)->frame == place->frame)
		top_of(run)->jumps_to = function ? function : ANY_FUNCTION;
	end_visit(&v);
}

/* The frame's returns may be still to come, so this only keeps a new call from joining them. */
void nesting_leave(struct nesting *nesting, const struct call_place *place,
		   const struct sdtrace_event *hit)
{
	struct visit v = {.nesting = nesting, .place = place, .hit = hit};

	if (!begin_visit(&v, false))
		return;
	for (size_t i = v.track->inner ? v.track->inner->calls.count : 0;
	     i-- > 0 && v.track->inner->calls.items[i].frame <= place->frame;)
		v.track->inner->calls.items[i].jumps_to = 0;
	end_visit(&v);
}

void nesting_hide_return(struct nesting *nesting, const struct sdtrace_event *hit)
{
	struct nesting_change change = {SDTRACE_EVENT_ABANDON, hit->pid,      hit->tid, hit->time,
					hit->call_id,	       hit->goroutine};

	nesting->out_of_memory |= hit->call_id && !vec_push(&nesting->changes, change);
}

/* A goroutine can have been on any thread. */
static void forget_thread(struct process_nesting *process, pid_t tid)
{
	struct track *track;

	map_each(track, &process->tracks)
		if (track->goroutine_id)
			clear_track(process, track);
	clear_track(process, map_get(&process->tracks, (uint64_t)tid));
	free(map_remove(&process->tracks, (uint64_t)tid));
}

void nesting_forget(struct nesting *nesting, pid_t pid, pid_t tid)
{
	struct process_nesting *process = map_get(&nesting->processes, (uint64_t)pid);

	if (!pid) {
		map_each(process, &nesting->processes)
			process_free(process);
		map_free(&nesting->processes);
	} else if (process && tid) {
		forget_thread(process, tid);
	} else {
		process_free(map_remove(&nesting->processes, (uint64_t)pid));
	}
}

bool nesting_next(struct nesting *nesting)
{
	if (nesting->changes_told == nesting->changes.count) {
		nesting->changes_told = nesting->changes.count = 0;
		return false;
	}

	const struct nesting_change *change = &nesting->changes.items[nesting->changes_told++];

	nesting->event = (struct sdtrace_event){.type = change->type,
						.pid = change->pid,
						.tid = change->tid,
						.time = change->time,
						.call_id = change->call_id,
						.goroutine = change->goroutine};
	return true;
}

void nesting_free(struct nesting *nesting)
{
	nesting_forget(nesting, 0, 0);
	vec_free(&nesting->changes);
}
