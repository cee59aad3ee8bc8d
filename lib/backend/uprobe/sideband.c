#include "backend/uprobe/sideband.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "arch/uprobe.h"

/* An address and its file offset are equal modulo this size, whatever the page size. */
#define SMALLEST_PAGE 4096

/* The body of a PERF_RECORD_MMAP2. */
struct mapping_record {
	int32_t pid, tid;
	uint64_t start, size, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

void sideband_init(struct sideband *sideband)
{
	const struct perf_fds *fds = sideband->fds;
	struct perf_event_attr attributes =
		perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attributes.task = attributes.comm = attributes.comm_exec = 1;
	attributes.mmap = attributes.mmap2 = 1;
	/* This keeps the kernel from swapping the events of two tasks; see perf_fds.h. */
	if (fds->source->is_inherited && fds->can_forbid_swaps)
		attributes.sample_type |= PERF_SAMPLE_READ;
	/* For take_migration(), the event samples a thread's pc whenever it changes CPU. */
	if (fds->source->has_uprobe_per_cpu) {
		attributes.config = PERF_COUNT_SW_CPU_MIGRATIONS;
		attributes.exclude_kernel = 0;
		attributes.sample_type |= PERF_SAMPLE_REGS_USER;
		sample_register(&attributes, uprobe_pc()->dwarf);
	}
	sideband->event = (struct event){.attributes = attributes, .ring_kind = RING_OF_SIDEBAND};
}

int sideband_open(struct sideband *sideband, const struct pids *roots, struct error *err)
{
	return perf_fds_open(sideband->fds, &sideband->event, roots, err);
}

/*
 * If the code's mapping is not found, as after the process's end, the thread is assumed to be at
 * the uprobe.
 */
static bool may_be_at(const struct uprobe *uprobe, pid_t tid, uint64_t pc)
{
	if (uprobe_is_refused(uprobe) || (pc - uprobe->file_offset) % SMALLEST_PAGE)
		return false;

	struct maps maps = {0};
	const struct mapping *code = maps_read(&maps, tid, NULL) == 0 ? maps_find(&maps, pc) : NULL;
	bool is_elsewhere = code && code->executable &&
			    code->file_offset + (pc - code->start) != uprobe->file_offset;

	maps_free(&maps);
	return !is_elsewhere;
}

/*
 * The uprobe PMU makes a uprobe for each CPU, which records a hit only if the thread is on that CPU
 * when its turn comes. The kernel can move the thread between two turns, and the hit is then
 * recorded twice or never. The records do not show which, so a move at a site makes the loss
 * inexact.
 */
static void take_migration(struct sideband *sideband, const struct perf_record *sample)
{
	struct cursor cursor = cursor_over(sample->body, sample->size, HOST_BIG_ENDIAN);
	struct session *session = sideband->session;

	if (sideband->warned_of_migration ||
	    (!session->all_processes && !process_tracker_find(sideband->tracker, sample->pid)) ||
	    cursor_unsigned(&cursor, 8) == PERF_SAMPLE_REGS_ABI_NONE)
		return;

	uint64_t pc = cursor_unsigned(&cursor, 8);

	vec_each(uprobe, &sideband->uprobes->all) {
		if (!may_be_at(*uprobe, sample->tid, pc))
			continue;
		session->state.incomplete = sideband->warned_of_migration = true;
		session_warn(
			&session->state, sample->pid,
			"thread %d changed CPU at %s, and the perf backend may then miss a hit or "
			"report it twice; use tracefs or jump, or keep each thread on one CPU",
			sample->tid, (*uprobe)->spec->name);
		return;
	}
}

static void take_fork(struct sideband *sideband, const struct perf_record *record)
{
	struct tracked_process *child = process_tracker_on_fork(sideband->tracker, record);

	if (!child)
		return;
	perf_fds_check_fork(sideband->fds, record);
	if (child->anchor_fd < 0)
		child->anchor_fd = perf_fds_anchor(sideband->fds, child->pid);
}

/* `process` is NULL for one that is not followed. */
static void take_mapping(struct sideband *sideband, struct tracked_process *process,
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

	if (process && m->inode)
		process_tracker_on_file(sideband->tracker, process, m->path, record->time);
	mapping_recorder_on_mapping(sideband->recorder, record, &mapping);
	if (process && m->inode && !sideband->is_stopped)
		discovery_take_late(sideband->discovery, process->pid, &mapping, m->generation);
}

static bool is_exec(const struct perf_record *record)
{
	return record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
}

static void take_untracked(struct sideband *sideband, const struct perf_record *record)
{
	const struct task_record *task = record->body;

	if (record->type == PERF_RECORD_FORK && task->pid != task->parent_pid)
		mapping_recorder_on_untracked(sideband->recorder, task->pid, task->parent_pid,
					      record->time);
	else if ((record->type == PERF_RECORD_EXIT && record->pid == record->tid) ||
		 is_exec(record))
		mapping_recorder_on_untracked(sideband->recorder, record->pid, 0, record->time);
}

void sideband_take(struct sideband *sideband, const struct perf_record *record)
{
	struct tracked_process *process = process_tracker_find(sideband->tracker, record->pid);

	if (record->type == PERF_RECORD_EXIT)
		perf_fds_forget_thread(sideband->fds, record->tid);
	if (record->type == PERF_RECORD_SAMPLE)
		take_migration(sideband, record);
	else if (record->type == PERF_RECORD_MMAP2)
		take_mapping(sideband, process, record);
	else if (!process)
		take_untracked(sideband, record);
	else if (record->type == PERF_RECORD_FORK)
		take_fork(sideband, record);
	else if (record->type == PERF_RECORD_EXIT)
		process_tracker_on_exit(sideband->tracker, process, record);
	else if (is_exec(record))
		process_tracker_on_exec(process);
}

void sideband_recover(struct sideband *sideband)
{
	AUTO_VEC struct pids tids = {0};

	sideband->session->state.incomplete = true;
	session_warn(&sideband->session->state, 0,
		     "the reader fell behind the kernel's records of processes, so some forks, "
		     "execs and new files were missed");
	if (sideband->is_stopped ||
	    process_tracker_list_threads(sideband->tracker, NULL, &tids, NULL) < 0)
		return;
	process_tracker_begin(sideband->tracker);
	discovery_scan(sideband->discovery, NULL);
	mapping_recorder_scan(sideband->recorder, true);
}

void sideband_stop(struct sideband *sideband)
{
	sideband->is_stopped = true;
	perf_fds_close(sideband->fds, &sideband->event);
}

void sideband_free(struct sideband *sideband)
{
	vec_free(&sideband->event.fds);
}
