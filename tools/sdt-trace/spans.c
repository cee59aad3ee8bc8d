#include "spans.h"

#include <stdlib.h>
#include <string.h>

struct process {
	struct table lanes;	/* by lane_key() */
	struct table suspended; /* spans, by the id of their call */
};

static uint64_t lane_key(pid_t tid, uint64_t goroutine)
{
	return goroutine ? ~goroutine : (uint64_t)tid;
}

static struct process *process_of(const struct spans *spans, pid_t pid)
{
	return table_get(&spans->processes, &pid, sizeof(pid));
}

struct lane *spans_lane(struct spans *spans, const struct sdtrace_event *event)
{
	struct process *process =
		table_obtain(&spans->processes, &event->pid, sizeof(event->pid), sizeof(*process));
	uint64_t key = lane_key(event->tid, event->goroutine);
	struct lane *lane = table_obtain(&process->lanes, &key, sizeof(key), sizeof(*lane));

	lane->pid = event->pid;
	lane->tid = event->tid;
	lane->goroutine = event->goroutine;
	lane->last_time = event->time;
	return lane;
}

struct lane *spans_find_lane(const struct spans *spans, pid_t pid, pid_t tid)
{
	const struct process *process = process_of(spans, pid);
	uint64_t key = lane_key(tid, 0);

	return process ? table_get(&process->lanes, &key, sizeof(key)) : NULL;
}

void spans_drop_lane(struct spans *spans, struct lane *lane)
{
	uint64_t key = lane_key(lane->tid, lane->goroutine);

	free(lane->spans);
	table_remove(&process_of(spans, lane->pid)->lanes, &key, sizeof(key));
}

void lane_push(struct lane *lane, const struct span *span)
{
	if (lane->depth == lane->capacity) {
		lane->capacity = 2 * lane->capacity + 1;
		lane->spans = resize(lane->spans, lane->capacity, sizeof(*lane->spans));
	}
	lane->spans[lane->depth++] = *span;
}

void lane_pop(struct lane *lane)
{
	free(lane_top(lane)->start);
	free(lane_top(lane)->end_copy);
	lane->depth--;
}

void spans_suspend(struct spans *spans, struct lane *lane)
{
	const struct span *span = &lane->spans[--lane->depth];
	struct span *aside = table_obtain(&process_of(spans, lane->pid)->suspended, &span->call_id,
					  sizeof(span->call_id), sizeof(*aside));

	*aside = *span;
}

bool spans_resume(struct spans *spans, struct lane *lane, uint64_t call_id)
{
	struct table *suspended = &process_of(spans, lane->pid)->suspended;
	const struct span *span = table_get(suspended, &call_id, sizeof(call_id));

	if (!span)
		return false;
	lane_push(lane, span);
	table_remove(suspended, &call_id, sizeof(call_id));
	return true;
}

void spans_unwind(struct spans *spans, struct lane *lane, size_t depth)
{
	while (lane->depth > depth) {
		spans->abandon(spans->context, lane);
		lane_pop(lane);
	}
}

static void clear_process(struct spans *spans, struct process *process)
{
	struct span *span;
	struct lane *lane;

	for (size_t at = 0; (lane = table_next(&process->lanes, &at));) {
		spans_unwind(spans, lane, 0);
		free(lane->spans);
	}
	for (size_t at = 0; (span = table_next(&process->suspended, &at));)
		free(span->start);
	table_free(&process->lanes);
	table_free(&process->suspended);
}

void spans_clear(struct spans *spans)
{
	struct process *process;

	for (size_t at = 0; (process = table_next(&spans->processes, &at));)
		clear_process(spans, process);
	table_free(&spans->processes);
}

void spans_take_event(struct spans *spans, const struct sdtrace_event *event)
{
	bool is_loss = event->type == SDTRACE_EVENT_LOST;
	struct process *process = process_of(spans, event->pid);
	struct lane *lane;

	if (is_loss && !event->pid) {
		spans_clear(spans);
	} else if (process && is_loss && event->tid) {
		for (size_t at = 0; (lane = table_next(&process->lanes, &at));)
			if (lane->tid == event->tid || lane->goroutine)
				spans_unwind(spans, lane, 0);
	} else if (process && (is_loss || event->type == SDTRACE_EVENT_EXEC ||
			       event->type == SDTRACE_EVENT_EXIT)) {
		clear_process(spans, process);
		table_remove(&spans->processes, &event->pid, sizeof(event->pid));
	}
}

const char *function_of(const struct sdtrace_site *site)
{
	return strchr(site->name, ':') + 1;
}

size_t marker_stem(const char *name)
{
	size_t length = strlen(name);

	while (length && !strchr(":_-", name[length - 1]))
		length--;
	while (length && strchr(":_-", name[length - 1]))
		length--;
	return length;
}

const char *marker_suffix(const char *name)
{
	name += marker_stem(name);
	return name + strspn(name, ":_-");
}
