#include "monitor/work.h"

#include <assert.h>

#include "monitor/handover.h"
#include "monitor/patch/arena_sync.h"
#include "monitor/patch/arm.h"
#include "monitor/patch/draft.h"
#include "monitor/patch/module_sites.h"
#include "monitor/patch/tripwires.h"
#include "monitor/process/attach.h"
#include "monitor/process/code_copies.h"
#include "monitor/process/loader.h"
#include "monitor/process/modules.h"
#include "monitor/process/tracees.h"
#include "monitor/process/youth.h"
#include "monitor/ptrace/inject.h"
#include "monitor/ptrace/run.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/release.h"
#include "monitor/signal/delivery.h"
#include "monitor/signal/dispositions.h"
#include "monitor/signal/partial_io.h"
#include "monitor/signal/rescue.h"
#include "monitor/signal/wait_detach.h"
#include "proc/freezer.h"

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
	if (!space->program.at_exec)
		tripwires_undo_abandoned(space);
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
	if (space->stop.is_frozen)
		debug_log(&space->monitor->log, "address space %d is frozen",
			  address_space_pid(space));
}

static void put_off_arming(struct address_space *space)
{
	space->stop.work &= WORK_OF_ARMING;
	release_until_prepared(space);
}

/* Returns false if the work has been put off, or the address space has been let go. */
static bool arm_now(struct address_space *space, struct thread *thread)
{
	/*
	 * libdw exits if memory runs out, and the monitor could not recover from that in the midst
	 * of arming. So sites are resolved first.
	 */
	if (space->stop.is_frozen || !modules_prepare(space)) {
		put_off_arming(space);
		return false;
	}
	/* What is found before a draft may have changed by the time that it is adopted. */
	if (!space->draft || draft_is_planned(space)) {
		survey(space, thread);
		if (youth_begin(space))
			return true;
		if (thread->stop == REPORT_EXEC && thread->state == THREAD_PARKED)
			thread_park(thread);
		if (!space->draft && handover_decide(space)) {
			leave(space);
			return false;
		}
		if (space->stop.work & (WORK_SURVEY | WORK_REBUILD))
			code_copies_find_anonymous(space);
	}
	if (arm(space, space->stop.work & WORK_REBUILD))
		return true;
	put_off_arming(space);
	return false;
}

/* A process in which a thread has just caused work was not frozen a moment ago. */
static bool is_frozen(const struct address_space *space, const struct thread *thread)
{
	return !(space->stop.work & WORK_HANDLERS) && !address_space_holds_a_thread(space) &&
	       process_is_frozen(thread->tid);
}

static void do_work(struct address_space *space)
{
	struct thread *thread = address_space_thread(space);
	struct error err;

	if (space->state != SPACE_LEFT)
		address_space_set_state(space, SPACE_STOPPED);
	space->stop.attempts = 0;
	space->stop.is_frozen = thread && is_frozen(space, thread);
	log_work(space);
	if (thread && !space->program.foreign)
		open_memory(space, thread);
	if (thread && space->youth.stage)
		youth_end(space);
	if (space->stop.work & WORK_HANDLERS)
		dispositions_mend(space);
	if (space->stop.work == WORK_HANDLERS && !space->stop.is_put_off)
		thread = NULL; /* nothing else has changed */
	if (thread && !space->program.foreign) {
		if (modules_scan(space, space->program.at_exec, &err) < 0 && err.code != ESRCH)
			address_space_warn_of(space, &err, "new files are not traced");
	}
	if (space->stop.work & WORK_LEAVE) {
		leave(space);
		return;
	}
	if (thread && !space->program.foreign && space->proc.memory_fd >= 0 &&
	    !arm_now(space, thread))
		return;
	space->stop.work = 0;
	space->stop.owed = space->program.at_exec = false;
	if (address_space_process(space)->state == PROCESS_WAITING)
		process_set_state(space->monitor, address_space_process(space), PROCESS_TRACED);
	release_all(space);
}

static bool is_ready(struct address_space *space)
{
	if (space->state == SPACE_RUNNING || address_space_straggler(space) ||
	    (delivery_take_deferred(space) && address_space_straggler(space)))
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
	struct world_stop *stop = &space->stop;

	if (!stop->is_put_off || space->state != SPACE_RUNNING || stop->stuck_tid ||
	    stop->is_frozen || !modules_prepare(space))
		return stop->is_put_off;
	/* A new file may turn out to have nothing to arm. */
	if (!stop->work && !modules_need_arming(space)) {
		release_all(space);
		return false;
	}
	stop->work = stop->work ? stop->work : WORK_ARM;

	uint64_t now = monotonic_ns();

	if (space->draft && draft_advance(space, NULL) == PLAN_PAUSED)
		monitor_wake_at(space->monitor, now);
	else if (now < stop->not_before)
		monitor_wake_at(space->monitor, stop->not_before);
	else
		stop_world_now(space);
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
