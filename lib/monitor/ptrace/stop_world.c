#include "monitor/ptrace/stop_world.h"

#include <sys/ptrace.h>

#include "monitor/handover.h"
#include "monitor/patch/arm.h"
#include "monitor/process/attach.h"
#include "monitor/process/code_copies.h"
#include "monitor/process/loader.h"
#include "monitor/process/modules.h"
#include "monitor/ptrace/inject.h"
#include "monitor/requests.h"
#include "monitor/ring/rings.h"
#include "monitor/signal/delivery.h"
#include "monitor/signal/dispositions.h"
#include "monitor/signal/partial_io.h"
#include "monitor/signal/timed_waits.h"
#include "proc/stat.h"

/* How long the others are kept waiting for a thread that is stuck in the kernel. */
#define STOP_PATIENCE (5 * NS_PER_SECOND)
#define NEWCOMER_CHECK (5 * NS_PER_MS)

void stop_world(struct address_space *space, unsigned int work)
{
	space->work |= work;
	if (space->holding)
		return;
	space->holding = true;
	space->monitor->holding_count++;
	space->hold_ends = monotonic_ns() + STOP_PATIENCE;
	monitor_wake_at(space->monitor, space->work & WORK_ATTACH ? monotonic_ns() + NEWCOMER_CHECK
								  : space->hold_ends);
	vec_each(thread, &space->threads)
		wait_sample(*thread);
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_RUNNING)
			thread_interrupt(*thread);
}

static void release(struct address_space *space)
{
	space->holding = false;
	space->monitor->holding_count--;
	channel_flush(&space->monitor->channel);
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_PARKED)
			thread_resume(*thread, 0);
}

static struct thread *straggler(const struct address_space *space)
{
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_RUNNING || (*thread)->state == THREAD_NEW)
			return *thread;
	return NULL;
}

static bool is_held_launch(const struct address_space *space)
{
	return space->threads.items[0]->process->never_started;
}

/*
 * A thread that cannot be detached is dying, or is a zombie leader, and its last report is ignored.
 * One that is away keeps the space, empty and held, until it stops.
 */
static void leave(struct address_space *space)
{
	if (!space->foreign && address_space_thread(space))
		disarm(space);
	space->foreign = space->left = true;
	space->owed = false;
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_PARKED && (*thread)->wait.deadline)
			wait_detach(*thread);
	for (size_t i = space->threads.count; i-- > 0;) {
		struct thread *thread = space->threads.items[i];

		if (thread->state == THREAD_AWAY)
			continue;
		if (thread->state == THREAD_PARKED && !thread->wait.deadline)
			partial_io_continue(thread, 0);
		thread_flush_registers(thread);
		ptrace(PTRACE_DETACH, thread->tid, NULL, NULL);
		thread_free(thread);
	}
}

/*
 * An exec before the attach took hold has left us with the memory of the old program. And under
 * proc_mem.force_override=ptrace, code can only be written through a thread that still has it.
 */
static bool needs_opening(const struct address_space *space)
{
	const struct thread *way = map_get(&space->monitor->threads, (uint64_t)space->opened_by);

	return space->work & WORK_SURVEY || !way || way->space != space ||
	       way->state == THREAD_EXITING;
}

static void open_memory(struct address_space *space, struct thread *thread)
{
	if (!needs_opening(space))
		return;

	int result = address_space_open(space, thread->tid);
	struct error err;

	if (result == -EACCES && space->memory_fd < 0)
		result = inject_open_undumpable(space);
	if (result == 0 || result == -ESRCH || space->memory_fd >= 0)
		return;
	error_set_system(&err, -result, "a child's memory cannot be opened");
	monitor_warn_of(space->monitor, thread->process->pid, &err,
			"its probes cannot be changed or removed");
}

static void survey(struct address_space *space, struct thread *thread)
{
	space->shadow_stack |= cpu_has_shadow_stack(thread->tid);
	if (!(space->work & WORK_SURVEY))
		return;
	loader_find(space, space->at_exec);
	arena_adopt(space);
	dispositions_learn(space);
}

static void do_work(struct address_space *space)
{
	struct thread *thread = address_space_thread(space);
	struct error err;

	if (thread && !space->foreign)
		open_memory(space, thread);
	if (space->work & WORK_HANDLERS)
		dispositions_mend(space);
	if (space->work == WORK_HANDLERS)
		thread = NULL; /* nothing else has changed */
	if (thread && !space->foreign) {
		if (modules_scan(space, space->at_exec, &err) < 0 && err.code != ESRCH)
			monitor_warn_of(space->monitor, address_space_pid(space), &err,
					"new files are not traced");
	}
	if (space->work & WORK_LEAVE) {
		leave(space);
		return;
	}
	if (thread && !space->foreign && space->memory_fd >= 0) {
		survey(space, thread);
		if (handover_decide(space)) {
			leave(space);
			return;
		}
		/* Not in the midst of arming, where the monitor could not recover from libdw's
		 * exit. */
		vec_each(module, &space->modules)
			module_resolve(space, module);
		if (space->work & (WORK_SURVEY | WORK_REBUILD))
			code_copies_find_anonymous(space);
		arm(space, space->work & WORK_REBUILD);
	}
	space->work = 0;
	space->owed = space->at_exec = false;
	space->threads.items[0]->process->never_started = false;
	release(space);
}

static bool is_ready(struct address_space *space)
{
	if (!space->holding || straggler(space) ||
	    (delivery_take_deferred(space) && straggler(space)))
		return false;
	if (space->work & (WORK_ATTACH | WORK_DESCENDANTS) && attach_complete(space))
		return false;
	/* A command that was never started has been killed, and only its death is to come. */
	if (space->work & WORK_LEAVE)
		return !is_held_launch(space);
	return (space->monitor->started && !space->monitor->assisting) || !is_held_launch(space);
}

void stop_world_settle(struct monitor *monitor)
{
	/* Backwards, since a space may go. */
	for (size_t i = monitor->spaces.count; monitor->holding_count && i-- > 0;)
		if (is_ready(monitor->spaces.items[i]))
			do_work(monitor->spaces.items[i]);
}

/*
 * Finds the threads that an attach would wait for in vain. A leader that was seized after its exit
 * event reports nothing until the other threads have ended.
 */
static void check_newcomers(struct address_space *space, uint64_t now)
{
	if (!space->holding || !(space->work & WORK_ATTACH))
		return;
	vec_each(each, &space->threads) {
		struct thread *thread = *each;

		if (thread->state != THREAD_RUNNING)
			continue;
		if (attach_is_in_old_vfork(thread))
			thread->state = THREAD_AWAY;
		else if (thread->tid == thread->process->pid && stat_state(thread->tid) == 'Z')
			thread->state = THREAD_EXITING;
	}
	monitor_wake_at(space->monitor, now + NEWCOMER_CHECK);
}

static void check_patience(struct address_space *space, uint64_t now)
{
	struct thread *thread = space->holding ? straggler(space) : NULL;
	struct error err;

	if (thread && now < space->hold_ends)
		monitor_wake_at(space->monitor, space->hold_ends);
	if (!thread || now < space->hold_ends || space->monitor->backlog.count ||
	    is_held_launch(space))
		return;
	error_set(&err, ETIMEDOUT,
		  "thread %d is stuck in the kernel and does not stop; its process's probes change "
		  "when it does",
		  thread->tid);
	if (space->owed)
		requests_fail(space->monitor, &err);
	else
		monitor_warn(space->monitor, thread->process->pid, "%s", err.text);
	space->owed = false;
	space->stuck_tid = thread->tid;
	delivery_take_deferred(space);
	release(space);
}

static void check_alarm(struct thread *thread, uint64_t now)
{
	if (thread->wake_at > now) {
		monitor_wake_at(thread->space->monitor, thread->wake_at);
		return;
	}
	thread->wake_at = 0;
	if (thread->state == THREAD_PARKED && !thread->space->holding)
		thread_resume(thread, 0);
	else if (thread->state == THREAD_RUNNING && thread->wait.deadline)
		thread_interrupt(thread);
}

void stop_world_run_timers(struct monitor *monitor)
{
	uint64_t now = monotonic_ns();

	vec_each(space, &monitor->spaces) {
		check_newcomers(*space, now);
		check_patience(*space, now);
		vec_each(thread, &(*space)->threads)
			if ((*thread)->wake_at)
				check_alarm(*thread, now);
	}
}
