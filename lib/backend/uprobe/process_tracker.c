#include "backend/uprobe/process_tracker.h"

#include <sys/epoll.h>

#include "base/shortage.h"
#include "proc/exit_status.h"
#include "proc/pidfd.h"
#include "proc/stat.h"

/* An exec by another thread looks like the leader's exit at first, but not for longer than this. */
#define EXEC_TIME (250 * NS_PER_MS)

static void notify(struct process_tracker *tracker, struct sideband_event sideband,
		   const char *text)
{
	sideband.ticks = ticks_at(tracker->clock, sideband.ticks);
	session_add_sideband(&tracker->session->state, sideband, text);
}

static void mark_ending(struct process_tracker *tracker, struct tracked_process *process)
{
	if (!process->is_ending)
		process->is_ending = vec_push(&tracker->ending, process);
}

/* A process without a pidfd, gone already or not, is looked for in /proc at each round. */
static struct tracked_process *follow(struct process_tracker *tracker, pid_t pid)
{
	struct tracked_process *process = process_tracker_find(tracker, pid);

	if (process)
		return process;
	process = malloc(sizeof(*process));
	if (!process || !map_put(&tracker->processes, (uint64_t)pid, process)) {
		free(process);
		return NULL;
	}
	*process = (struct tracked_process){
		.pid = pid, .fd = pidfd_for(pid), .anchor_fd = -1, .status = SIDEBAND_NO_STATUS};

	struct epoll_event end = {.events = EPOLLIN | EPOLLONESHOT, .data.u64 = (uint64_t)pid};

	if (process->fd < 0 || epoll_ctl(tracker->epoll_fd, EPOLL_CTL_ADD, process->fd, &end) < 0)
		mark_ending(tracker, process);
	return process;
}

static void drop(struct process_tracker *tracker, pid_t pid)
{
	struct tracked_process *process = map_remove(&tracker->processes, (uint64_t)pid);

	if (!process)
		return;
	vec_remove_value(&tracker->ending, process);
	close_fd(&process->fd);
	close_fd(&process->anchor_fd);
	free(process);
}

int process_tracker_add(struct process_tracker *tracker, pid_t pid, struct pids *left_out,
			struct error *err)
{
	int result = left_out && tracker->session->settings.follow
			     ? process_children(pid, left_out, err)
			     : 0;

	if (is_shortage(result))
		return result;
	for (size_t i = 0; left_out && i < left_out->count; i++)
		if (!map_put(&tracker->bystanders, (uint64_t)left_out->items[i], tracker))
			return fail_memory(err);

	struct tracked_process *process = follow(tracker, pid);

	if (!process)
		return fail_memory(err);
	process->has_bystanders = left_out && left_out->count;
	return 0;
}

/* The record of a fork may not have been read yet, so the ancestors count too. */
bool process_tracker_has(const struct process_tracker *tracker, pid_t pid)
{
	struct status status;

	while (!process_tracker_find(tracker, pid)) {
		if (!tracker->session->settings.follow ||
		    map_get(&tracker->bystanders, (uint64_t)pid) ||
		    status_read(pid, &status, NULL) < 0 || status.parent <= 0)
			return false;
		pid = status.parent;
	}
	return true;
}

void process_tracker_begin(struct process_tracker *tracker)
{
	struct tracked_process *process;

	map_each(process, &tracker->processes)
		process->is_traced = true;
}

void process_tracker_undo(struct process_tracker *tracker)
{
	AUTO_VEC struct pids newcomers = {0};
	struct tracked_process *process;

	map_each(process, &tracker->processes)
		if (!process->is_traced && !vec_push(&newcomers, process->pid))
			break;
	vec_each(pid, &newcomers)
		drop(tracker, *pid);
}

/* ---- Listing ---- */

struct walk {
	struct pids queue;
	struct map queued;
};

static bool enqueue(struct walk *walk, pid_t pid)
{
	return map_get(&walk->queued, (uint64_t)pid) ||
	       (map_put(&walk->queued, (uint64_t)pid, walk) && vec_push(&walk->queue, pid));
}

static bool is_wanted_child(const struct process_tracker *tracker, pid_t pid)
{
	struct status status;

	if (pid == getpid() || pid == tracker->session->client.monitor_pid ||
	    map_get(&tracker->bystanders, (uint64_t)pid))
		return false;

	int result = status_read(process_live_thread(pid), &status, NULL);

	/* One of the monitor's orphans may have been adopted here. */
	if (result == 0 && tracker->is_beside_monitor &&
	    status.tracer == tracker->session->client.monitor_pid)
		return false;
	/* A zombie's exit has been reported, or came before our time. */
	return result == 0 ? status.state != 'Z' : is_shortage(result);
}

static int visit(struct process_tracker *tracker, struct walk *walk, pid_t pid, struct pids *out,
		 struct error *err)
{
	AUTO_VEC struct pids found = {0};
	int result = process_threads(pid, &found, err);

	if (result < 0)
		return result == -ESRCH ? 0 : result;
	if (!vec_copy(out, &found))
		return fail_memory(err);
	if (!tracker->session->settings.follow)
		return 0;
	result = process_children(pid, &found, err);
	if (result < 0)
		return result == -ESRCH ? 0 : result;
	vec_each(child, &found)
		if (is_wanted_child(tracker, *child) &&
		    (!follow(tracker, *child) || !enqueue(walk, *child)))
			return fail_memory(err);
	return 0;
}

int process_tracker_list_threads(struct process_tracker *tracker, const struct pids *roots,
				 struct pids *out, struct error *err)
{
	struct walk walk = {0};
	struct tracked_process *process;
	bool ok = true;

	out->count = 0;
	if (roots) {
		vec_each(root, roots)
			ok = ok && enqueue(&walk, *root);
	} else {
		map_each(process, &tracker->processes)
			ok = ok && (process->ended_by || enqueue(&walk, process->pid));
	}

	int result = ok ? 0 : fail_memory(err);

	for (size_t i = 0; result == 0 && i < walk.queue.count; i++)
		result = visit(tracker, &walk, walk.queue.items[i], out, err);
	vec_free(&walk.queue);
	map_free(&walk.queued);
	return result;
}

/* ---- Exits ---- */

/* At an exec that gains privilege the kernel ends a thread's events, just as if it had exited. */
static void warn_if_outlived(struct process_tracker *tracker, struct tracked_process *process)
{
	if (!process->has_outlived)
		return;
	process->has_outlived = false;
	tracker->session->state.incomplete = true;
	session_warn(&tracker->session->state, process->pid,
		     "process %d has run a set-uid or otherwise privileged program, at which the "
		     "kernel stops reporting on it; attach to it again, or use the jump backend",
		     process->pid);
}

static void report_exit(struct process_tracker *tracker, struct tracked_process *process)
{
	warn_if_outlived(tracker, process);
	notify(tracker,
	       (struct sideband_event){
		       SDTRACE_EVENT_EXIT, process->pid, process->pid, process->status,
		       process->exit_time ? process->exit_time : process->ended_by, NULL},
	       "");
	drop(tracker, process->pid);
}

bool process_tracker_poll(struct process_tracker *tracker)
{
	struct epoll_event ready[64];
	bool any = false;
	int count;

	do {
		count = epoll_wait(tracker->epoll_fd, ready, ARRAY_SIZE(ready), 0);
		for (int i = 0; i < count; i++) {
			struct tracked_process *process =
				map_get(&tracker->processes, ready[i].data.u64);

			if (process)
				mark_ending(tracker, process);
		}
	} while (count == ARRAY_SIZE(ready));
	vec_each(each, &tracker->ending) {
		struct tracked_process *process = *each;

		if (!process->ended_by &&
		    process_has_ended(process->pid, process->fd, &process->status)) {
			process->ended_by = monotonic_ns();
			any = true;
		}
	}
	return any;
}

static int compare_exit_times(const void *a, const void *b)
{
	return COMPARE((*(struct tracked_process *const *)a)->exit_time,
		       (*(struct tracked_process *const *)b)->exit_time);
}

static void check_leader(struct process_tracker *tracker, struct tracked_process *process,
			 uint64_t time)
{
	if (!process->is_leaderless || time < process->exit_time + EXEC_TIME)
		return;
	process->is_leaderless = false;
	process->has_outlived |= thread_lives_on(process->pid);
	warn_if_outlived(tracker, process);
}

void process_tracker_report_exits(struct process_tracker *tracker, uint64_t time)
{
	vec_sort(&tracker->ending, compare_exit_times);
	for (size_t i = 0; i < tracker->ending.count;) {
		struct tracked_process *process = tracker->ending.items[i];

		if (process->ended_by && process->ended_by <= time) {
			report_exit(tracker, process);
		} else {
			check_leader(tracker, process, time);
			i++;
		}
	}
}

/* ---- Sideband records ---- */

struct tracked_process *process_tracker_on_fork(struct process_tracker *tracker,
						const struct perf_record *record)
{
	const struct task_record *task = record->body;
	struct tracked_process *namesake = process_tracker_find(tracker, task->pid);

	if (task->pid == task->parent_pid || !tracker->session->settings.follow ||
	    task->pid == tracker->session->client.monitor_pid)
		return NULL;
	if (namesake && namesake->exit_time)
		report_exit(tracker, namesake);
	map_remove(&tracker->bystanders, (uint64_t)task->pid);

	struct tracked_process *child = follow(tracker, task->pid);

	tracker->session->state.incomplete |= !child;
	if (child)
		child->is_traced = true;
	notify(tracker,
	       (struct sideband_event){SDTRACE_EVENT_FORK, task->parent_pid, task->parent_tid,
				       task->pid, record->time, NULL},
	       "");
	return child;
}

void process_tracker_on_exit(struct process_tracker *tracker, struct tracked_process *process,
			     const struct perf_record *record)
{
	process->exit_time = record->time;
	if (record->tid == process->pid) {
		process->is_leaderless = true;
		process->has_outlived = thread_lives_on(process->pid);
		mark_ending(tracker, process);
	}
}

/* Another thread may have taken the leader's place. */
void process_tracker_on_exec(struct tracked_process *process)
{
	process->is_in_exec = true;
	process->is_leaderless = process->has_outlived = false;
	process->exit_time = 0;
}

void process_tracker_on_file(struct process_tracker *tracker, struct tracked_process *process,
			     const char *path, uint64_t time)
{
	if (process->is_in_exec)
		notify(tracker,
		       (struct sideband_event){SDTRACE_EVENT_EXEC, process->pid, process->pid, 0,
					       time, NULL},
		       path);
	process->is_in_exec = false;
}

void process_tracker_free(struct process_tracker *tracker)
{
	struct tracked_process *process;

	map_each(process, &tracker->processes) {
		close_fd(&process->fd);
		close_fd(&process->anchor_fd);
	}
	map_free_values(&tracker->processes);
	map_free(&tracker->bystanders);
	vec_free(&tracker->ending);
}
