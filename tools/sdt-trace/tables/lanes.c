#include "sdt-trace/tables/lanes.h"

#include <stdlib.h>
#include <string.h>

struct process {
	struct map lanes;     /* by lane_key() */
	struct map suspended; /* spans, by the id of their call */
};

static uint64_t lane_key(pid_t tid, uint64_t goroutine)
{
	return goroutine ? ~goroutine : (uint64_t)tid;
}

static struct process *process_of(const struct lanes *lanes, pid_t pid)
{
	return map_get(&lanes->processes, (uint64_t)pid);
}

struct lane *lanes_obtain(struct lanes *lanes, const struct sdtrace_event *event)
{
	struct process *process =
		or_exit(map_obtain(&lanes->processes, (uint64_t)event->pid, sizeof(*process)));
	uint64_t key = lane_key(event->tid, event->goroutine);
	struct lane *lane = or_exit(map_obtain(&process->lanes, key, sizeof(*lane)));

	lane->pid = event->pid;
	lane->tid = event->tid;
	lane->goroutine = event->goroutine;
	lane->last_time = event->time;
	return lane;
}

struct lane *lanes_find(const struct lanes *lanes, pid_t pid, pid_t tid)
{
	const struct process *process = process_of(lanes, pid);
	uint64_t key = lane_key(tid, 0);

	return process ? map_get(&process->lanes, key) : NULL;
}

void lanes_drop(struct lanes *lanes, struct lane *lane)
{
	uint64_t key = lane_key(lane->tid, lane->goroutine);

	vec_free(&lane->spans);
	free(map_remove(&process_of(lanes, lane->pid)->lanes, key));
}

void lane_push(struct lane *lane, const struct span *span)
{
	exit_unless(vec_push(&lane->spans, *span));
}

void lane_pop(struct lane *lane)
{
	free(lane_top(lane)->start);
	free(lane_top(lane)->end_copy);
	lane->spans.count--;
}

void lanes_suspend(struct lanes *lanes, struct lane *lane)
{
	const struct span *span = &lane->spans.items[--lane->spans.count];
	struct span *aside = or_exit(map_obtain(&process_of(lanes, lane->pid)->suspended,
						span->call_id, sizeof(*aside)));

	*aside = *span;
}

bool lanes_resume(struct lanes *lanes, struct lane *lane, uint64_t call_id)
{
	AUTO_FREE struct span *span = map_remove(&process_of(lanes, lane->pid)->suspended, call_id);

	if (!span)
		return false;
	lane_push(lane, span);
	return true;
}

void lanes_unwind(struct lanes *lanes, struct lane *lane, size_t depth)
{
	while (lane->spans.count > depth) {
		lanes->abandon(lanes->context, lane);
		lane_pop(lane);
	}
}

static void clear_process(struct lanes *lanes, struct process *process)
{
	struct span *span;
	struct lane *lane;

	map_each(lane, &process->lanes) {
		lanes_unwind(lanes, lane, 0);
		vec_free(&lane->spans);
	}
	map_each(span, &process->suspended)
		free(span->start);
	map_free_values(&process->lanes);
	map_free_values(&process->suspended);
}

void lanes_clear(struct lanes *lanes)
{
	struct process *process;

	map_each(process, &lanes->processes)
		clear_process(lanes, process);
	map_free_values(&lanes->processes);
}

void lanes_take_event(struct lanes *lanes, const struct sdtrace_event *event)
{
	bool is_loss = event->type == SDTRACE_EVENT_LOST;
	struct process *process = process_of(lanes, event->pid);
	struct lane *lane;

	if (is_loss && !event->pid) {
		lanes_clear(lanes);
	} else if (process && is_loss && event->tid) {
		map_each(lane, &process->lanes)
			if (lane->tid == event->tid || lane->goroutine)
				lanes_unwind(lanes, lane, 0);
	} else if (process && (is_loss || event->type == SDTRACE_EVENT_EXEC ||
			       event->type == SDTRACE_EVENT_EXIT)) {
		clear_process(lanes, process);
		free(map_remove(&lanes->processes, (uint64_t)event->pid));
	}
}
