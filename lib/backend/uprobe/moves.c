#include "backend/uprobe/moves.h"

#include "arch/uprobe.h"
#include "backend/uprobe/samples.h"
#include "proc/maps.h"

/* An address and its file offset are equal up to this, whatever the page size. */
#define SMALLEST_PAGE 4096

void moves_watch(struct perf_event_attr *news)
{
	news->config = PERF_COUNT_SW_CPU_MIGRATIONS;
	news->exclude_kernel = 0;
	news->sample_type |= PERF_SAMPLE_REGS_USER;
	sample_register(news, uprobe_pc()->dwarf);
}

/* Without the code's mapping, as after the process's end, it has to be assumed. */
static bool may_be_at(const struct uprobe *uprobe, pid_t tid, uint64_t pc)
{
	if (uprobe->is_refused || (pc - uprobe->file_offset) % SMALLEST_PAGE)
		return false;

	struct maps maps = {0};
	const struct mapping *code = maps_read(&maps, tid, NULL) == 0 ? maps_find(&maps, pc) : NULL;
	bool is_elsewhere = code && code->executable &&
			    code->file_offset + (pc - code->start) != uprobe->file_offset;

	maps_free(&maps);
	return !is_elsewhere;
}

void moves_take(struct kernel *kernel, const struct perf_record *sample)
{
	struct cursor cursor = cursor_over(sample->body, sample->size, HOST_BIG_ENDIAN);
	struct session *session = kernel->session;

	if (kernel->warned_of_moves ||
	    (!session->all_processes && !map_get(&kernel->processes, (uint64_t)sample->pid)) ||
	    cursor_unsigned(&cursor, 8) == PERF_SAMPLE_REGS_ABI_NONE)
		return;

	uint64_t pc = cursor_unsigned(&cursor, 8);

	vec_each(uprobe, &kernel->uprobes) {
		if (!may_be_at(*uprobe, sample->tid, pc))
			continue;
		session->state.incomplete = kernel->warned_of_moves = true;
		session_warn(
			&session->state, sample->pid,
			"thread %d changed CPU at %s, and the perf backend may then miss a hit or "
			"report it twice; use tracefs or jump, or keep each thread on one CPU",
			sample->tid, (*uprobe)->known->public.name);
		return;
	}
}
