#include "monitor/process/tracees.h"

#include "monitor/patch/draft.h"
#include "monitor/ring/beacon.h"
#include "monitor/ring/ring_setup.h"
#include "monitor/ring/ring_writers.h"
#include "monitor/seccomp/sandbox.h"
#include "proc/status.h"
#include "runtime/saved_table.h"

/* A stop and a death, of the thread and of a child that it has not reported yet. */
#define REPORTS_PER_THREAD 4

/* ---- Address spaces ---- */

struct address_space *address_space_new(struct monitor *monitor)
{
	struct address_space *space = malloc(sizeof(*space));

	if (!space || !vec_push(&monitor->tracees.spaces, space)) {
		free(space);
		return NULL;
	}
	*space = (struct address_space){.monitor = monitor,
					.proc = {.memory_fd = -1, .maps_fd = -1},
					.arena.decoder = monitor->registry.decoder,
					.rings.fd = -1};
	space->program.epoch.ticks = host_ticks(&monitor->host);
	space->program.epoch.time = monotonic_ns();
	return space;
}

/* A child returns from its parent's calls. Without memory, their values are unavailable there. */
static void inherit_saved_values(struct saved_values *child, const struct saved_values *parent)
{
	*child = *parent;
	if (parent->own && (child->own = malloc(SAVED_TABLE_SIZE)))
		memcpy(child->own, parent->own, SAVED_TABLE_SIZE);
}

struct address_space *address_space_fork(struct address_space *parent)
{
	struct address_space *space = address_space_new(parent->monitor);

	if (!space)
		return NULL;
	space->program = parent->program;
	space->program.at_exec = space->program.may_decline = false;
	space->loader = parent->loader;
	space->loader.starting = false;
	space->loader.mutes = (struct loader_mutes){0}; /* the fork has wiped the link */
	space->loader.watch_is_due = true;
	space->stop.work = parent->stop.work & ~(unsigned int)(WORK_ATTACH | WORK_DESCENDANTS);
	space->stop.owed = parent->stop.owed;
	space->youth = parent->youth;
	space->tripwires = parent->tripwires;
	space->tripwires.all = (__typeof__(parent->tripwires.all)){0};
	space->rescue = parent->rescue;
	space->limits.shadow_stack = parent->limits.shadow_stack;
	space->limits.questions = parent->limits.questions;
	space->errno_location = parent->errno_location;
	inherit_saved_values(&space->saved, &parent->saved);
	memcpy(space->limits.no_jumps, parent->limits.no_jumps, sizeof(space->limits.no_jumps));

	bool copied = vec_copy(&space->modules, &parent->modules);

	vec_each(module, &space->modules)
		if (module->file)
			module->file->users++;
	if (copied && vec_copy(&space->limits.barriers, &parent->limits.barriers) &&
	    vec_copy(&space->tripwires.all, &parent->tripwires.all) &&
	    map_copy(&space->limits.refused_entries, &parent->limits.refused_entries) &&
	    armed_share(&space->armed, &parent->armed) &&
	    arena_share(&space->arena, &parent->arena, parent->draft))
		return space;
	address_space_free(space);
	return NULL;
}

void address_space_free(struct address_space *space)
{
	struct monitor *monitor = space->monitor;

	CHECK(&monitor->failure, space->threads.count == 0);
	monitor->tracees.stopping_count -= space->state != SPACE_RUNNING;
	vec_remove_value(&monitor->tracees.spaces, space);
	rings_close(space);
	beacon_release(monitor, space->rings.delay.beacon);
	draft_discard(space);
	armed_free(&space->armed);
	arena_free(&space->arena);
	vec_each(module, &space->modules)
		if (module->file)
			registry_release_file(&monitor->registry, module->file);
	vec_free(&space->modules);
	vec_free(&space->tripwires.all);
	free(space->saved.own);
	vec_free(&space->limits.barriers);
	map_free(&space->limits.refused_entries);
	map_free(&space->generated_code);
	vec_free(&space->threads);
	maps_free(&space->proc.maps);
	close_fd(&space->proc.memory_fd);
	close_fd(&space->proc.maps_fd);
	free(space);
}

/* ---- Processes and threads ---- */

struct process *process_new_child(struct monitor *monitor, pid_t pid, pid_t parent_tid)
{
	struct process *process = calloc(1, sizeof(*process));

	if (!process || !map_put(&monitor->tracees.processes, (uint64_t)pid, process)) {
		free(process);
		return NULL;
	}
	process->pid = pid;
	process->parent_tid = parent_tid;
	return process;
}

struct process *process_new(struct monitor *monitor, pid_t pid)
{
	struct status status = {0};

	status_read(pid, &status, NULL);
	return process_new_child(monitor, pid, status.parent);
}

void process_free_if_empty(struct monitor *monitor, struct process *process)
{
	if (process && process->thread_count == 0)
		free(map_remove(&monitor->tracees.processes, (uint64_t)process->pid));
}

struct thread *thread_new(struct address_space *space, struct process *process, pid_t tid)
{
	struct thread *thread = malloc(sizeof(*thread));

	/* A report that found no room would leave its thread stopped for ever. */
	if (!thread || !vec_reserve(&space->threads, 1) ||
	    !vec_reserve(&space->monitor->reports.backlog,
			 REPORTS_PER_THREAD * (space->monitor->tracees.threads.count + 1)) ||
	    !map_put(&space->monitor->tracees.threads, (uint64_t)tid, thread)) {
		free(thread);
		return NULL;
	}
	*thread = (struct thread){
		.tid = tid, .monitor = space->monitor, .process = process, .space = space};
	debug_log(&space->monitor->log, "thread %d is new in process %d", tid, process->pid);
	space->threads.items[space->threads.count++] = thread;
	process->thread_count++;
	return thread;
}

void thread_forget(struct thread *thread)
{
	struct address_space *space = thread->space;

	thread_set_state(thread, THREAD_EXITING);
	rings_remove_thread(thread);
	sandbox_forget(thread);
	map_remove(&space->monitor->tracees.threads, (uint64_t)thread->tid);
	vec_remove_value(&space->threads, thread);
	thread->process->thread_count--;
	vec_free(&thread->unreported);
	free(thread);
}

void thread_free(struct thread *thread)
{
	struct address_space *space = thread->space;
	struct process *process = thread->process;

	thread_forget(thread);
	process_free_if_empty(space->monitor, process);
	if (space->threads.count == 0)
		address_space_free(space);
}
