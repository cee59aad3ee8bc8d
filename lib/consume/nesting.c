/*
 * Nesting calls without seeing all that happens to a stack.
 *
 * A list of open calls for each thread would do, if every call returned. But an exception or a
 * longjmp ends calls silently, and a coroutine takes its calls to another stack and later perhaps
 * to another thread. Nothing announces these, so they are inferred from the frames of later
 * records.
 *
 * Calls whose frames lie close together form a *cluster*, which is surely on one stack. A *task*,
 * which is a thread or a goroutine, has a chain of clusters from the inner to the outer. Within a
 * cluster the order of frames decides: a new call abandons those whose frames it reuses, and a
 * return those below it. Between clusters nothing is certain, since a gap may be a large frame or
 * another stack. So when a record falls in an outer cluster, the inner ones are only suspended.
 * They wait in a table by address, and a later record near one of them resumes it, in whichever
 * thread.
 *
 * A goroutine has one cluster, as its records name it and give frames from the top of its stack.
 *
 * Each such step is queued as an ABANDON, SUSPEND or RESUME event, which the host gets before the
 * event of the record that brought it to light.
 */
#include "consume/nesting.h"

#include "backend/session_state.h"

/* Frames of one stack are rarely further apart than this, and the tops of two stacks always are. */
#define NEAR ((uint64_t)6 << 10)
#define NEAR_BITS 13

/* Further below its caller than this, a frame is surely on another stack. */
#define STACK_REACH ((uint64_t)8 << 20)

#define MOST_OPEN_CALLS ((size_t)1 << 20) /* in a process */
#define MOST_LANDINGS ((size_t)1 << 16)
#define ANY_FUNCTION UINT64_MAX

struct open_call {
	uint64_t id; /* 0 if its entry is not probed */
	uint64_t frame;
	uint64_t function;
	uint64_t return_address; /* or 0 */
	uint64_t jumps_to;	 /* by a tail call, or 0 */
	uint64_t probes;	 /* a bit for each that has seen it begin */
	bool has_return_probe;	 /* a probe on returns will see it end */
	bool is_inlined;
};

/* Calls whose frames lie close together. It is never empty for longer than one record. */
struct cluster {
	VEC(struct open_call) calls; /* outermost first */
	struct cluster *outer;	     /* in its task; NULL for the first, or while suspended */
	bool is_elsewhere;	     /* it is not on the stack of the first cluster */
};

/* A thread or a goroutine, with the clusters that it is in. */
struct task {
	struct cluster *inner;
	uint64_t goroutine_id;
};

struct process_nesting {
	struct map tasks;     /* by tid, or by the address of a goroutine */
	struct map suspended; /* a set of clusters, by their addresses */
	struct map near;      /* those clusters, by the high bits of their frames */
	struct map landings;  /* the frame of the last setjmp, by its buffer */
	size_t open_calls;
};

/* All that taking one record needs. */
struct visit {
	struct nesting *nesting;
	struct process_nesting *process;
	struct task *task;
	const struct call_place *place;
	const struct sdtrace_event *hit;
};

static struct open_call *top_of(const struct cluster *cluster)
{
	return &cluster->calls.items[cluster->calls.count - 1];
}

static void cluster_free(struct process_nesting *process, struct cluster *cluster)
{
	process->open_calls -= cluster->calls.count;
	vec_free(&cluster->calls);
	free(cluster);
}

static void tell(const struct visit *v, enum sdtrace_event_type type, const struct open_call *call)
{
	struct nesting_change change = {type,	      v->hit->pid, v->hit->tid,
					v->hit->time, call->id,	   v->task->goroutine_id};

	v->nesting->out_of_memory |= call->id && !vec_push(&v->nesting->changes, change);
}

/* ---- Clusters ---- */

static void drop_inner_cluster(const struct visit *v)
{
	struct cluster *cluster = v->task->inner;

	v->task->inner = cluster->outer;
	cluster_free(v->process, cluster);
}

static void abandon_top(const struct visit *v, struct cluster *cluster)
{
	tell(v, SDTRACE_EVENT_ABANDON, top_of(cluster));
	cluster->calls.count--;
	v->process->open_calls--;
}

static void suspend_inner_cluster(const struct visit *v)
{
	struct cluster *cluster = v->task->inner;
	bool is_kept = map_put(&v->process->suspended, (uintptr_t)cluster, cluster);

	for (size_t i = cluster->calls.count; i-- > 0;) {
		tell(v, SDTRACE_EVENT_SUSPEND, &cluster->calls.items[i]);
		is_kept = is_kept && map_put(&v->process->near,
					     cluster->calls.items[i].frame >> NEAR_BITS, cluster);
	}
	v->nesting->out_of_memory |= !is_kept;
	v->task->inner = take_pointer(cluster->outer);
	if (!map_get(&v->process->suspended, (uintptr_t)cluster))
		cluster_free(v->process, cluster);
}

/* A thread runs one coroutine at a time. */
static void push_cluster(const struct visit *v, struct cluster *cluster)
{
	while (v->task->inner && v->task->inner->is_elsewhere)
		suspend_inner_cluster(v);
	cluster->outer = v->task->inner;
	v->task->inner = cluster;
}

static bool is_near(const struct cluster *cluster, uint64_t frame)
{
	return frame + NEAR >= top_of(cluster)->frame &&
	       frame <= cluster->calls.items[0].frame + NEAR;
}

static struct cluster *take_suspended_cluster(const struct visit *v)
{
	struct process_nesting *process = v->process;
	uint64_t frame = v->place->frame;
	const uint64_t places[] = {frame, frame + NEAR, frame - NEAR};
	struct cluster *cluster = NULL;

	for (size_t i = 0; !cluster && i < ARRAY_SIZE(places); i++) {
		cluster = map_get(&process->near, places[i] >> NEAR_BITS);
		if (cluster && !is_near(cluster, frame))
			cluster = NULL;
	}
	if (!cluster)
		return NULL;
	map_remove(&process->suspended, (uintptr_t)cluster);
	vec_each(call, &cluster->calls)
		if (map_get(&process->near, call->frame >> NEAR_BITS) == cluster)
			map_remove(&process->near, call->frame >> NEAR_BITS);
	return cluster;
}

/*
 * Abandons the calls with frames up to `last_over`, and gives the task the cluster if any is left.
 */
static void resume(const struct visit *v, struct cluster *cluster, uint64_t last_over)
{
	while (cluster->calls.count && top_of(cluster)->frame <= last_over)
		abandon_top(v, cluster);
	if (!cluster->calls.count) {
		cluster_free(v->process, cluster);
		return;
	}
	cluster->is_elsewhere = false;
	push_cluster(v, cluster);
	cluster->is_elsewhere = cluster->outer;
	vec_each(call, &cluster->calls)
		tell(v, SDTRACE_EVENT_RESUME, call);
}

/* Takes a coroutine from the thread that last ran it, and has had no record since. */
static struct cluster *take_cluster_of_other_thread(const struct visit *v)
{
	for (size_t i = 0; i < v->process->tasks.capacity; i++) {
		const struct map_entry *entry = &v->process->tasks.entries[i];
		struct task *task = entry->value;
		struct sdtrace_event there = {
			.pid = v->hit->pid, .tid = (pid_t)entry->key, .time = v->hit->time};

		if (task && !task->goroutine_id && task->inner &&
		    is_near(task->inner, v->place->frame)) {
			suspend_inner_cluster(
				&(struct visit){v->nesting, v->process, task, v->place, &there});
			return take_suspended_cluster(v);
		}
	}
	return NULL;
}

/* Makes the frame's cluster the task's inner one, and returns it. NULL if it is in none. */
static struct cluster *come_to_frame(const struct visit *v, bool is_return)
{
	uint64_t frame = v->place->frame;
	struct cluster *cluster = v->task->inner;

	while (cluster && !v->place->goroutine && !is_near(cluster, frame))
		cluster = cluster->outer;
	if (cluster) {
		while (v->task->inner != cluster)
			suspend_inner_cluster(v);
		return cluster;
	}
	cluster = v->place->goroutine ? NULL : take_suspended_cluster(v);
	if (!cluster && is_return && !v->place->goroutine)
		cluster = take_cluster_of_other_thread(v);
	if (!cluster)
		return NULL;
	resume(v, cluster, is_return || v->place->is_inlined ? frame - 1 : frame);
	return v->task->inner && is_near(v->task->inner, frame) ? v->task->inner : NULL;
}

static struct cluster *start_cluster(const struct visit *v)
{
	const struct cluster *inner = v->task->inner;
	struct cluster *cluster = calloc(1, sizeof(*cluster));

	if (!cluster || !vec_reserve(&cluster->calls, 1)) {
		free(cluster);
		return NULL;
	}
	push_cluster(v, cluster);
	cluster->is_elsewhere =
		cluster->outer &&
		(cluster->outer != inner || top_of(inner)->frame - v->place->frame > STACK_REACH);
	return cluster;
}

/* ---- Tasks ---- */

static void clear_task(struct process_nesting *process, struct task *task)
{
	for (struct cluster *cluster; task && (cluster = task->inner);
	     cluster_free(process, cluster))
		task->inner = cluster->outer;
}

static void process_free(struct process_nesting *process)
{
	struct task *task;
	struct cluster *cluster;

	if (!process)
		return;
	map_each(task, &process->tasks)
		clear_task(process, task);
	map_each(cluster, &process->suspended)
		cluster_free(process, cluster);
	map_free_values(&process->tasks);
	map_free(&process->suspended);
	map_free(&process->near);
	map_free(&process->landings);
	free(process);
}

static uint64_t task_key(const struct visit *v)
{
	return v->place->goroutine ? v->place->goroutine : (uint64_t)v->hit->tid;
}

/* Finds the record's process and task. False if the process has no calls and `may_add` is false. */
static bool begin_visit(struct visit *v, bool may_add)
{
	struct nesting *nesting = v->nesting;

	v->process = may_add ? map_obtain(&nesting->processes, (uint64_t)v->hit->pid,
					  sizeof(*v->process))
			     : map_get(&nesting->processes, (uint64_t)v->hit->pid);
	if (v->process)
		v->task = map_obtain(&v->process->tasks, task_key(v), sizeof(*v->task));
	nesting->out_of_memory |= (may_add || v->process) && !v->task;
	return v->task;
}

/* Threads come and go unannounced, so one with no open call is not remembered. */
static void end_visit(const struct visit *v)
{
	if (v->task->inner && !v->task->inner->calls.count)
		drop_inner_cluster(v);
	if (!v->task->inner && !v->place->goroutine)
		free(map_remove(&v->process->tasks, task_key(v)));
}

static void abandon_all(const struct visit *v)
{
	for (; v->task->inner; drop_inner_cluster(v))
		while (v->task->inner->calls.count)
			abandon_top(v, v->task->inner);
}

/* Go gives the descriptor of a goroutine that has ended to a new one. */
static void identify_goroutine(const struct visit *v)
{
	uint64_t id = v->place->goroutine_id;

	if (id && id != v->task->goroutine_id) {
		abandon_all(v);
		v->task->goroutine_id = id;
	} else if (v->place->goroutine && !v->task->goroutine_id) {
		v->task->goroutine_id = ++v->nesting->last_goroutine_id;
	}
}

/* ---- Records ---- */

/* Bits go to probes as they first fire, since a table may have dozens that never do. */
static uint64_t probe_bit(const struct visit *v)
{
	struct sdtrace_probe *probe = v->hit->probe;

	if (unlikely(!probe->nesting_bit))
		probe->nesting_bit = UINT64_C(1) << v->nesting->probes_seen++ % 64;
	return probe->nesting_bit;
}

/*
 * Whether another probe has just seen this call begin. The monitor's sites fire in a fixed order,
 * but kernel uprobes at one address fire in any.
 */
static bool has_begun(const struct visit *v, const struct open_call *call)
{
	const struct sdtrace_site *site = v->hit->site;

	return call->frame == v->place->frame && call->function == v->place->function &&
	       !(call->probes & probe_bit(v)) &&
	       (site->kind != SDTRACE_KIND_ENTRY || !call->has_return_probe ||
		site->mechanism == SDTRACE_SITE_UPROBE);
}

/* An inlined copy whose end has no site is not taken to hold whatever follows it. */
static bool is_over(const struct open_call *call, uint64_t frame)
{
	return call->frame < frame || (call->is_inlined && !call->has_return_probe);
}

/* Makes the frame's calls the innermost, and returns their cluster. */
static struct cluster *unwind_to_frame(const struct visit *v)
{
	struct cluster *cluster = come_to_frame(v, true);

	while (cluster && cluster->calls.count && is_over(top_of(cluster), v->place->frame))
		abandon_top(v, cluster);
	return cluster;
}

/* Ends the calls whose frames a new one takes over. */
static void make_way(const struct visit *v, struct cluster *cluster)
{
	const struct call_place *place = v->place;
	size_t alive = cluster->calls.count;

	while (alive && is_over(&cluster->calls.items[alive - 1], place->frame))
		alive--;
	for (size_t i = alive; i-- > 0 && cluster->calls.items[i].frame == place->frame;) {
		struct open_call *call = &cluster->calls.items[i];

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
	while (cluster->calls.count > alive)
		abandon_top(v, cluster);
}

static struct open_call *begin_call(const struct visit *v)
{
	struct open_call call = {.frame = v->place->frame,
				 .function = v->place->function,
				 .return_address = v->place->return_address,
				 .is_inlined = v->place->is_inlined};
	struct cluster *cluster = come_to_frame(v, false);

	if (cluster && has_begun(v, top_of(cluster))) {
		if (!top_of(cluster)->id || v->hit->site->kind != SDTRACE_KIND_ENTRY)
			return top_of(cluster);
		/* Each probe on entries has a call of its own. */
		call.probes = top_of(cluster)->probes;
	} else if (cluster) {
		make_way(v, cluster);
	} else {
		cluster = start_cluster(v);
	}
	if (!cluster || !vec_push(&cluster->calls, call))
		return NULL;
	v->process->open_calls++;
	return top_of(cluster);
}

/* Whether the cluster lies below the frame, on the same stack as far as can be told. */
static bool is_below(const struct cluster *cluster, uint64_t frame)
{
	return !cluster->is_elsewhere && frame - cluster->calls.items[0].frame - 1 < STACK_REACH;
}

/* An exception is caught, so the calls are over whose frames this one would take. */
static void catch_exception(const struct visit *v)
{
	const struct call_place *place = v->place;
	struct cluster *cluster;

	for (; (cluster = v->task->inner) && is_below(cluster, place->frame); drop_inner_cluster(v))
		while (cluster->calls.count)
			abandon_top(v, cluster);
	cluster = come_to_frame(v, false);
	while (cluster && cluster->calls.count && top_of(cluster)->frame <= place->frame &&
	       top_of(cluster)->function != place->function)
		abandon_top(v, cluster);
}

/* A witness begins no call, which another probe's return could be taken to end. */
static void take_witness(const struct visit *v)
{
	enum witness witness = v->hit->probe->witness;
	struct map *landings = &v->process->landings;
	struct call_place landing = *v->place;
	size_t frame;

	if (witness == WITNESS_CATCH) {
		catch_exception(v);
		return;
	}
	come_to_frame(v, false);
	if (witness == WITNESS_SETJMP) {
		if (landings->count == MOST_LANDINGS)
			map_free(landings);
		v->nesting->out_of_memory |=
			!map_put_index(landings, landing.argument, landing.frame);
	} else if (witness == WITNESS_LONGJMP && landing.argument &&
		   map_get_index(landings, landing.argument, &frame)) {
		landing.frame = frame;
		catch_exception(&(struct visit){v->nesting, v->process, v->task, &landing, v->hit});
	}
}

void nesting_enter(struct nesting *nesting, const struct call_place *place,
		   struct sdtrace_event *hit)
{
	struct visit v = {.nesting = nesting, .place = place, .hit = hit};

	if (!begin_visit(&v, true))
		return;
	identify_goroutine(&v);
	if (unlikely(hit->probe->witness)) {
		take_witness(&v);
		hit->call_id = 0;
		hit->goroutine = v.task->goroutine_id;
		end_visit(&v);
		return;
	}
	if (v.process->open_calls >= MOST_OPEN_CALLS)
		abandon_all(&v);

	struct open_call *call = begin_call(&v);

	nesting->out_of_memory |= !call;
	if (call) {
		call->probes |= probe_bit(&v);
		if (hit->site->kind == SDTRACE_KIND_ENTRY)
			hit->call_id = call->id = ++nesting->last_call_id;
		else
			call->has_return_probe = true;
	}
	hit->goroutine = v.task->goroutine_id;
	end_visit(&v);
}

/*
 * The frame's other calls stay open: one return ends them all, but their events come in any order.
 */
void nesting_return(struct nesting *nesting, const struct call_place *place,
		    struct sdtrace_event *hit)
{
	struct visit v = {.nesting = nesting, .place = place, .hit = hit};

	hit->call_id = hit->goroutine = 0;
	if (!begin_visit(&v, false))
		return;

	struct cluster *cluster = unwind_to_frame(&v);

	for (size_t i = cluster ? cluster->calls.count : 0;
	     i-- > 0 && cluster->calls.items[i].frame == place->frame;) {
		struct open_call *call = &cluster->calls.items[i];

		if (call->function != place->function)
			continue;
		hit->call_id = call->id;
		memmove(call, call + 1, (--cluster->calls.count - i) * sizeof(*call));
		v.process->open_calls--;
		break;
	}
	hit->goroutine = v.task->goroutine_id;
	end_visit(&v);
}

void nesting_jump(struct nesting *nesting, const struct call_place *place,
		  const struct sdtrace_event *hit, uint64_t function)
{
	struct visit v = {.nesting = nesting, .place = place, .hit = hit};

	if (!begin_visit(&v, false))
		return;

	struct cluster *cluster = unwind_to_frame(&v);

	if (cluster && cluster->calls.count && top_of(cluster)->frame == place->frame)
		top_of(cluster)->jumps_to = function ? function : ANY_FUNCTION;
	end_visit(&v);
}

/* The frame's returns may be still to come, so this only keeps a new call from joining them. */
void nesting_leave(struct nesting *nesting, const struct call_place *place,
		   const struct sdtrace_event *hit)
{
	struct visit v = {.nesting = nesting, .place = place, .hit = hit};

	if (!begin_visit(&v, false))
		return;
	for (size_t i = v.task->inner ? v.task->inner->calls.count : 0;
	     i-- > 0 && v.task->inner->calls.items[i].frame <= place->frame;)
		v.task->inner->calls.items[i].jumps_to = 0;
	end_visit(&v);
}

void nesting_hide_return(struct nesting *nesting, const struct sdtrace_event *hit)
{
	struct nesting_change change = {SDTRACE_EVENT_ABANDON, hit->pid,      hit->tid, hit->time,
					hit->call_id,	       hit->goroutine};

	nesting->out_of_memory |= hit->call_id && !vec_push(&nesting->changes, change);
}

/* Any goroutine can have been on the thread, so all of them are forgotten with it. */
static void forget_thread(struct process_nesting *process, pid_t tid)
{
	struct task *task;

	map_each(task, &process->tasks)
		if (task->goroutine_id)
			clear_task(process, task);
	clear_task(process, map_get(&process->tasks, (uint64_t)tid));
	free(map_remove(&process->tasks, (uint64_t)tid));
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
