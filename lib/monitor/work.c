#include "monitor/work.h"

#include <assert.h>

#include "monitor/handover.h"
#include "monitor/patch/arena_sync.h"
#include "monitor/patch/arm.h"
#include "monitor/patch/draft.h"
#include "monitor/patch/module_sites.h"
#include "monitor/process/attach.h"
#include "monitor/process/code_copies.h"
#include "monitor/process/loader.h"
#include "monitor/process/modules.h"
#include "monitor/process/tracees.h"
#include "monitor/ptrace/inject.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/resume.h"
#include "monitor/signal/delivery.h"
#include "monitor/signal/dispositions.h"
#include "monitor/signal/partial_io.h"
#include "monitor/signal/rescue.h"
#include "monitor/signal/wait_detach.h"
#include "proc/stat.h"

/* Between two stops for one draft, the threads run at least this long. */
#define BREATHER (5 * NS_PER_MS)

static void resume_parked(struct address_space *space)
{
	channel_flush(&space->monitor->host.channel);
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_PARKED && !(*thread)->is_held)
			thread_resume(*thread, 0);
}

static void release(struct address_space *space)
{
	space->stop.is_put_off = space->stop.holds_all = false;
	vec_each(thread, &space->threads)
		(*thread)->is_held = false;
	if (space->state != SPACE_RUNNING)
		address_space_set_state(space, SPACE_RUNNING);
	resume_parked(space);
}

/* Ends a stop whose work has to be prepared first. */
static void put_off(struct address_space *space)
{
	bool any_runs = false;

	vec_each(thread, &space->threads) {
		(*thread)->is_held |= space->stop.holds_all;
		any_runs |= !(*thread)->is_held;
	}
	space->stop.not_before = any_runs ? monotonic_ns() + BREATHER : 0;
	stop_world_put_off(space);
	address_space_set_state(space, SPACE_RUNNING);
	monitor_wake_at(space->monitor, monotonic_ns());
	resume_parked(space);
}

static struct thread *straggler(const struct address_space *space)
{
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_RUNNING || (*thread)->state == THREAD_NEW)
			return *thread;
	return NULL;
}

/*
 * Restores the address space and detaches its threads. A thread that cannot be detached is dying,
 * or is a zombie leader, and its last report is ignored. One that is away keeps the address space
 * in SPACE_LEFT until it stops.
 */
static void leave(struct address_space *space)
{
	if (!space->program.foreign && address_space_thread(space))
		disarm(space);
	space->program.foreign = true;
	address_space_set_state(space, SPACE_LEFT);
	space->stop.owed = space->stop.is_put_off = false;
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_PARKED && (*thread)->wait.deadline)
			wait_detach(*thread);
	for (size_t i = space->threads.count; i-- > 0;) {
		struct thread *thread = space->threads.items[i];

		if (thread->state == THREAD_AWAY)
			continue;
		if (thread->state == THREAD_PARKED && !thread->wait.deadline)
			partial_io_continue(thread, 0);
		thread_detach(thread);
		thread_free(thread);
	}
}

/*
 * An exec just before the seize has left us with the memory of the old program. And under
 * proc_mem.force_override=ptrace, code can only be written through a thread that is still there.
 */
static bool needs_opening(const struct address_space *space)
{
	const struct thread *way = thread_find(space->monitor, space->proc.opened_by);

	return (space->stop.work & WORK_SURVEY && !space->program.at_exec) || !way ||
	       way->space != space || way->state == THREAD_EXITING;
}

static void open_memory(struct address_space *space, struct thread *thread)
{
	if (!needs_opening(space))
		return;

	int result = address_space_open(space, thread->tid);
	struct error err;

	if (result == -EACCES && space->proc.memory_fd < 0)
		result = inject_open_undumpable(space);
	if (result == 0 || result == -ESRCH || space->proc.memory_fd >= 0)
		return;
	error_set_system(&err, -result, "a child's memory cannot be opened");
	host_warn_of(&space->monitor->host, thread->process->pid, &err,
		     "its probes cannot be changed or removed");
}

static void survey(struct address_space *space, struct thread *thread)
{
	/* An exec turns a shadow stack off, and a hook tells when the loader asks for one. */
	if (!space->program.at_exec && !space->loader.starting)
		space->limits.shadow_stack |= cpu_has_shadow_stack(thread->tid);
	if (!(space->stop.work & WORK_SURVEY))
		return;
	loader_find(space, space->program.at_exec);
	rescue_adopt(space);
	arena_adopt(space);
	dispositions_learn(space);
}

static void log_work(const struct address_space *space)
{
	static const char *const names[] = {"attach",  "descendants", "survey",	 "arm",
					    "rebuild", "leave",	      "handlers"};

	static_assert(WORK_HANDLERS == 1 << (ARRAY_SIZE(names) - 1), "a name for each bit");
	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++)
		if (space->stop.work >> bit & 1)
			debug_log(&space->monitor->log, "address space %d has work: %s",
				  address_space_pid(space), names[bit]);
}

static void do_work(struct address_space *space)
{
	struct thread *thread = address_space_thread(space);
	struct error err;

	if (space->state != SPACE_LEFT)
		address_space_set_state(space, SPACE_STOPPED);
	space->stop.attempts = 0;
	log_work(space);
	if (thread && !space->program.foreign)
		open_memory(space, thread);
	if (space->stop.work & WORK_HANDLERS)
		dispositions_mend(space);
	if (space->stop.work == WORK_HANDLERS)
		thread = NULL; /* nothing else has changed */
	if (thread && !space->program.foreign) {
		if (modules_scan(space, space->program.at_exec, &err) < 0 && err.code != ESRCH)
			address_space_warn_of(space, &err, "new files are not traced");
	}
	if (space->stop.work & WORK_LEAVE) {
		leave(space);
		return;
	}
	if (thread && !space->program.foreign && space->proc.memory_fd >= 0) {
		survey(space, thread);
		if (!space->draft && handover_decide(space)) {
			leave(space);
			return;
		}
		/*
		 * libdw exits if memory runs out, and the monitor could not recover from that in
		 * the midst of arming. So sites are resolved first.
		 */
		vec_each(module, &space->modules)
			module_resolve(space, module);
		if (space->stop.work & (WORK_SURVEY | WORK_REBUILD))
			code_copies_find_anonymous(space);
		if (!arm(space, space->stop.work & WORK_REBUILD)) {
			space->stop.work &= WORK_OF_ARMING;
			put_off(space);
			return;
		}
	}
	space->stop.work = 0;
	space->stop.owed = space->program.at_exec = false;
	if (address_space_process(space)->state == PROCESS_WAITING)
		process_set_state(space->monitor, address_space_process(space), PROCESS_TRACED);
	release(space);
}

static bool is_ready(struct address_space *space)
{
	if (space->state == SPACE_RUNNING || straggler(space) ||
	    (delivery_take_deferred(space) && straggler(space)))
		return false;
	if (space->stop.work & (WORK_ATTACH | WORK_DESCENDANTS) && attach_complete(space))
		return false;
	/* A command that was never started has been killed, and only its death is to come. */
	if (space->stop.work & WORK_LEAVE)
		return !process_is_kept_back(address_space_process(space));
	return monitor_runs_commands(space->monitor) ||
	       !process_is_kept_back(address_space_process(space));
}

/* Takes the next step of work that was put off. Returns false once there is none. */
static bool prepare(struct address_space *space)
{
	struct monitor *monitor = space->monitor;

	if (!space->stop.is_put_off || space->state != SPACE_RUNNING || space->stop.stuck_tid)
		return space->stop.is_put_off;

	uint64_t now = monotonic_ns();

	if (space->draft && draft_advance(space, NULL) == PLAN_PAUSED) {
		monitor_wake_at(monitor, now);
	} else if (now < space->stop.not_before) {
		monitor_wake_at(monitor, space->stop.not_before);
	} else {
		stop_world_now(space);
	}
	return true;
}

void work_run(struct monitor *monitor)
{
	if (monitor->tracees.has_put_off_work) {
		monitor->tracees.has_put_off_work = false;
		vec_each(space, &monitor->tracees.spaces)
			monitor->tracees.has_put_off_work |= prepare(*space);
	}
	/* This goes backwards, since the work may free an address space. */
	for (size_t i = monitor->tracees.spaces.count; monitor->tracees.stopping_count && i-- > 0;)
		if (is_ready(monitor->tracees.spaces.items[i]))
			do_work(monitor->tracees.spaces.items[i]);
}

/*
 * Finds the threads that an attach would wait for in vain. A leader that was seized after its exit
 * event reports nothing until the other threads have ended.
 */
static void check_newcomers(struct address_space *space, uint64_t now)
{
	if (space->state == SPACE_RUNNING || !(space->stop.work & WORK_ATTACH))
		return;
	vec_each(each, &space->threads) {
		struct thread *thread = *each;

		if (thread->state != THREAD_RUNNING)
			continue;
		if (attach_is_in_old_vfork(thread))
			thread_set_state(thread, THREAD_AWAY);
		else if (thread->tid == thread->process->pid && stat_state(thread->tid) == 'Z')
			thread_set_state(thread, THREAD_EXITING);
	}
	monitor_wake_at(space->monitor, now + NEWCOMER_CHECK);
}

static void give_up(struct address_space *space, struct thread *thread)
{
	struct error err;

	error_set(&err, ETIMEDOUT,
		  "thread %d is stuck in the kernel and does not stop; its process's probes change "
		  "when it does",
		  thread->tid);
	if (space->stop.owed)
		open_request_fail(&space->monitor->request, &space->monitor->host, &err);
	else
		host_warn(&space->monitor->host, thread->process->pid, "%s", err.text);
	space->stop.owed = false;
	space->stop.stuck_tid = thread->tid;
	space->stop.attempts = 0;
	delivery_take_deferred(space);
	if (space->state != SPACE_LEFT)
		release(space);
}

/* A thread that waits for a processor is about to stop, but one that sleeps may not be. */
static void let_others_run(struct address_space *space, struct thread *thread, uint64_t now)
{
	struct world_stop *stop = &space->stop;

	if (space->state != SPACE_STOPPING || stop->holds_all || stop->work & WORK_HANDLERS)
		return;
	if (now >= stop->next_look && stat_state(thread->tid) == 'D') {
		stop->stuck_tid = thread->tid;
		delivery_take_deferred(space);
		put_off(space);
		return;
	}
	if (now >= stop->next_look)
		stop->next_look = now + SLEEPER_PATIENCE;
	monitor_wake_at(space->monitor, stop->next_look);
}

static void check_patience(struct address_space *space, uint64_t now)
{
	struct thread *thread = NULL;

	if (space->state != SPACE_RUNNING)
		thread = straggler(space);
	else if (space->stop.is_put_off && space->stop.stuck_tid)
		thread = thread_find(space->monitor, space->stop.stuck_tid);
	if (!thread)
		return;
	if (now < space->stop.deadline)
		monitor_wake_at(space->monitor, space->stop.deadline);
	if (process_is_kept_back(address_space_process(space)))
		return;
	if (now < space->stop.deadline)
		let_others_run(space, thread, now);
	else if (!space->monitor->reports.backlog.count)
		give_up(space, thread);
}

static void check_alarm(struct thread *thread, uint64_t now)
{
	if (thread->wake_at > now) {
		monitor_wake_at(thread->monitor, thread->wake_at);
		return;
	}
	thread->wake_at = 0;
	if (thread->state == THREAD_PARKED && thread->space->state == SPACE_RUNNING &&
	    !thread->is_held)
		thread_resume(thread, 0);
	else if (thread->state == THREAD_RUNNING && thread->wait.deadline)
		thread_interrupt(thread);
}

void work_run_timers(struct monitor *monitor)
{
	uint64_t now = monotonic_ns();

	vec_each(space, &monitor->tracees.spaces) {
		check_newcomers(*space, now);
		check_patience(*space, now);
		vec_each(thread, &(*space)->threads)
			if ((*thread)->wake_at)
				check_alarm(*thread, now);
	}
}
