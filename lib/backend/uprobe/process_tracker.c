#include "backend/uprobe/process_tracker.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "backend/uprobe/catalog.h"
#include "backend/uprobe/perf_fds.h"
#include "backend/uprobe/placements.h"
#include "backend/uprobe/ticks.h"
#include "base/shortage.h"
#include "proc/exit_status.h"
#include "proc/pidfd.h"
#include "proc/stat.h"

/* By then an exec from another thread, which looks the same at first, has shown itself. */
#define EXEC_TIME (250 * NS_PER_MS)

struct task_record {
	int32_t pid, parent_pid, tid, parent_tid;
};

struct mapping_record {
	int32_t pid, tid;
	uint64_t start, size, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

static void notify(struct kernel *kernel, struct sideband_event sideband, const char *text)
{
	sideband.ticks = ticks_at(kernel, sideband.ticks);
	session_add_notice(&kernel->session->state, sideband, text);
}

static void mark_ending(struct kernel *kernel, struct followed *process)
{
	if (!process->is_ending)
		process->is_ending = vec_push(&kernel->ending, process);
}

/* One without a descriptor, gone already or not, is looked for in /proc at each round. */
static struct followed *follow(struct kernel *kernel, pid_t pid)
{
	struct followed *process = map_get(&kernel->processes, (uint64_t)pid);

	if (process)
		return process;
	process = malloc(sizeof(*process));
	if (!process || !map_put(&kernel->processes, (uint64_t)pid, process)) {
		free(process);
		return NULL;
	}
	*process = (struct followed){
		.pid = pid, .fd = pidfd_for(pid), .anchor_fd = -1, .status = SIDEBAND_NO_STATUS};

	struct epoll_event end = {.events = EPOLLIN | EPOLLONESHOT, .data.u64 = (uint64_t)pid};

	if (process->fd < 0 || epoll_ctl(kernel->epoll_fd, EPOLL_CTL_ADD, process->fd, &end) < 0)
		mark_ending(kernel, process);
	return process;
}

static void drop(struct kernel *kernel, pid_t pid)
{
	struct followed *process = map_remove(&kernel->processes, (uint64_t)pid);

	if (!process)
		return;
	vec_remove_value(&kernel->ending, process);
	close_fd(&process->fd);
	close_fd(&process->anchor_fd);
	free(process);
}

int family_add(struct kernel *kernel, pid_t pid, struct pids *left_out, struct error *err)
{
	int result = left_out && kernel->session->settings.follow
			     ? process_children(pid, left_out, err)
			     : 0;

	if (is_shortage(result))
		return result;
	for (size_t i = 0; left_out && i < left_out->count; i++)
		if (!map_put(&kernel->bystanders, (uint64_t)left_out->items[i], kernel))
			return fail_memory(err);

	struct followed *process = follow(kernel, pid);

	if (!process)
		return fail_memory(err);
	process->has_bystanders = left_out && left_out->count;
	return 0;
}

/* The news of a fork may not have been read yet, so the forebears count too. */
bool family_has(const struct kernel *kernel, pid_t pid)
{
	struct status status;

	while (!map_get(&kernel->processes, (uint64_t)pid)) {
		if (!kernel->session->settings.follow ||
		    map_get(&kernel->bystanders, (uint64_t)pid) ||
		    status_read(pid, &status, NULL) < 0 || status.parent <= 0)
			return false;
		pid = status.parent;
	}
	return true;
}

void family_begin(struct kernel *kernel)
{
	struct followed *process;

	map_each(process, &kernel->processes)
		process->is_traced = true;
}

void family_undo(struct kernel *kernel)
{
	AUTO_VEC struct pids newcomers = {0};
	struct followed *process;

	map_each(process, &kernel->processes)
		if (!process->is_traced && !vec_push(&newcomers, process->pid))
			break;
	vec_each(pid, &newcomers)
		drop(kernel, *pid);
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

static bool is_wanted_child(const struct kernel *kernel, pid_t pid)
{
	struct status status;

	if (pid == getpid() || pid == kernel->session->client.monitor_pid ||
	    map_get(&kernel->bystanders, (uint64_t)pid))
		return false;

	int result = status_read(process_live_thread(pid), &status, NULL);

	/* One of the monitor's orphans may have been adopted here. */
	if (result == 0 && kernel->is_beside_monitor &&
	    status.tracer == kernel->session->client.monitor_pid)
		return false;
	/* A zombie's exit has been reported, or came before our time. */
	return result == 0 ? status.state != 'Z' : is_shortage(result);
}

static int visit(struct kernel *kernel, struct walk *walk, pid_t pid, struct pids *out,
		 struct error *err)
{
	AUTO_VEC struct pids found = {0};
	int result = process_threads(pid, &found, err);

	if (result < 0)
		return result == -ESRCH ? 0 : result;
	if (!vec_copy(out, &found))
		return fail_memory(err);
	if (!kernel->session->settings.follow)
		return 0;
	result = process_children(pid, &found, err);
	if (result < 0)
		return result == -ESRCH ? 0 : result;
	vec_each(child, &found)
		if (is_wanted_child(kernel, *child) &&
		    (!follow(kernel, *child) || !enqueue(walk, *child)))
			return fail_memory(err);
	return 0;
}

int family_list_threads(struct kernel *kernel, const struct pids *roots, struct pids *out,
			struct error *err)
{
	struct walk walk = {0};
	struct followed *process;
	bool ok = true;

	out->count = 0;
	if (roots) {
		vec_each(root, roots)
			ok = ok && enqueue(&walk, *root);
	} else {
		map_each(process, &kernel->processes)
			ok = ok && (process->ended_by || enqueue(&walk, process->pid));
	}

	int result = ok ? 0 : fail_memory(err);

	for (size_t i = 0; result == 0 && i < walk.queue.count; i++)
		result = visit(kernel, &walk, walk.queue.items[i], out, err);
	vec_free(&walk.queue);
	map_free(&walk.queued);
	return result;
}

/* ---- Exits ---- */

/* At an exec that gains privilege the kernel ends a thread's events, just as if it had exited. */
static void warn_if_outlived(struct kernel *kernel, struct followed *process)
{
	if (!process->has_outlived)
		return;
	process->has_outlived = false;
	kernel->session->state.incomplete = true;
	session_warn(&kernel->session->state, process->pid,
		     "process %d has run a set-uid or otherwise privileged program, at which the "
		     "kernel stops reporting on it; attach to it again, or use the jump backend",
		     process->pid);
}

static void report_exit(struct kernel *kernel, struct followed *process)
{
	warn_if_outlived(kernel, process);
	notify(kernel,
	       (struct sideband_event){
		       SDTRACE_EVENT_EXIT, process->pid, process->pid, process->status,
		       process->exit_time ? process->exit_time : process->ended_by, NULL},
	       "");
	drop(kernel, process->pid);
}

bool family_watch(struct kernel *kernel)
{
	struct epoll_event ready[64];
	bool any = false;
	int count;

	do {
		count = epoll_wait(kernel->epoll_fd, ready, ARRAY_SIZE(ready), 0);
		for (int i = 0; i < count; i++) {
			struct followed *process = map_get(&kernel->processes, ready[i].data.u64);

			if (process)
				mark_ending(kernel, process);
		}
	} while (count == ARRAY_SIZE(ready));
	vec_each(each, &kernel->ending) {
		struct followed *process = *each;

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
	return COMPARE((*(struct followed *const *)a)->exit_time,
		       (*(struct followed *const *)b)->exit_time);
}

static void check_leader(struct kernel *kernel, struct followed *process, uint64_t time)
{
	if (!process->is_leaderless || time < process->exit_time + EXEC_TIME)
		return;
	process->is_leaderless = false;
	process->has_outlived |= thread_lives_on(process->pid);
	warn_if_outlived(kernel, process);
}

void family_report_exits(struct kernel *kernel, uint64_t time)
{
	vec_sort(&kernel->ending, compare_exit_times);
	for (size_t i = 0; i < kernel->ending.count;) {
		struct followed *process = kernel->ending.items[i];

		if (process->ended_by && process->ended_by <= time) {
			report_exit(kernel, process);
		} else {
			check_leader(kernel, process, time);
			i++;
		}
	}
}

/* ---- News ---- */

static void take_fork(struct kernel *kernel, const struct perf_record *record)
{
	const struct task_record *task = record->body;
	struct followed *namesake = map_get(&kernel->processes, (uint64_t)task->pid);

	if (task->pid == task->parent_pid || !kernel->session->settings.follow ||
	    task->pid == kernel->session->client.monitor_pid)
		return;
	if (namesake && namesake->exit_time)
		report_exit(kernel, namesake);
	map_remove(&kernel->bystanders, (uint64_t)task->pid);

	struct followed *child = follow(kernel, task->pid);

	taps_check_fork(kernel, record);
	kernel->session->state.incomplete |= !child;
	if (child)
		child->is_traced = true;
	if (child && child->anchor_fd < 0)
		child->anchor_fd = taps_anchor(kernel, child->pid);
	notify(kernel,
	       (struct sideband_event){SDTRACE_EVENT_FORK, task->parent_pid, task->parent_tid,
				       task->pid, record->time, NULL},
	       "");
}

static void take_exit(struct kernel *kernel, struct followed *process,
		      const struct perf_record *record)
{
	process->exit_time = record->time;
	if (record->tid == process->pid) {
		process->is_leaderless = true;
		process->has_outlived = thread_lives_on(process->pid);
		mark_ending(kernel, process);
	}
}

/* Another thread may have taken the leader's place. */
static void take_exec(struct followed *process)
{
	process->is_in_exec = true;
	process->is_leaderless = process->has_outlived = false;
	process->exit_time = 0;
}

static void take_mapping(struct kernel *kernel, struct followed *process,
			 const struct perf_record *record)
{
	const struct mapping_record *m = record->body;
	struct mapping mapping = {
		.start = m->start,
		.end = m->start + m->size,
		.file_offset = m->file_offset,
		.device = makedev(m->major, m->minor),
		.inode = m->inode,
		.readable = m->protection & PROT_READ,
		.executable = true,
		.shared = m->flags & MAP_SHARED,
		.path = m->path,
	};

	if (process && process->is_in_exec && m->inode)
		notify(kernel,
		       (struct sideband_event){SDTRACE_EVENT_EXEC, process->pid, process->pid, 0,
					       record->time, NULL},
		       m->path);
	placements_on_mapping(kernel, record, &mapping);
	if (!process || !m->inode)
		return;
	process->is_in_exec = false;
	if (!kernel->is_stopped)
		catalog_take_late(kernel, process->pid, &mapping, m->generation);
}

static void take_stranger(struct kernel *kernel, const struct perf_record *record)
{
	const struct task_record *task = record->body;

	if (record->type == PERF_RECORD_MMAP2)
		take_mapping(kernel, NULL, record);
	else if (record->type == PERF_RECORD_FORK && task->pid != task->parent_pid)
		placements_on_stranger(kernel, task->pid, task->parent_pid, record->time);
	else if ((record->type == PERF_RECORD_EXIT && record->pid == record->tid) ||
		 (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC))
		placements_on_stranger(kernel, record->pid, 0, record->time);
}

void family_take(struct kernel *kernel, const struct perf_record *record)
{
	struct followed *process = map_get(&kernel->processes, (uint64_t)record->pid);

	if (record->type == PERF_RECORD_EXIT)
		taps_forget_thread(kernel, record->tid);
	if (!process)
		take_stranger(kernel, record);
	else if (record->type == PERF_RECORD_FORK)
		take_fork(kernel, record);
	else if (record->type == PERF_RECORD_EXIT)
		take_exit(kernel, process, record);
	else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		take_exec(process);
	else if (record->type == PERF_RECORD_MMAP2)
		take_mapping(kernel, process, record);
}

void family_recover(struct kernel *kernel)
{
	AUTO_VEC struct pids tids = {0};

	kernel->session->state.incomplete = true;
	session_warn(
		&kernel->session->state, 0,
		"the reader fell behind the kernel's news of processes, so some forks, execs and "
		"new files were missed");
	if (kernel->is_stopped || family_list_threads(kernel, NULL, &tids, NULL) < 0)
		return;
	family_begin(kernel);
	catalog_scan(kernel, NULL);
	placements_scan(kernel, true);
}

void family_free(struct kernel *kernel)
{
	struct followed *process;

	map_each(process, &kernel->processes) {
		close_fd(&process->fd);
		close_fd(&process->anchor_fd);
	}
	map_free_values(&kernel->processes);
	map_free(&kernel->bystanders);
	vec_free(&kernel->ending);
}
