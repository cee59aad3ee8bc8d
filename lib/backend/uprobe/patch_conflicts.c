#include "backend/uprobe/patch_conflicts.h"

#include "arch/code.h"
#include "backend/uprobe/uprobes.h"
#include "shm/arena_name.h"

struct rival {
	int memory_fd;
	bool is_attached; /* if not, it may have died and left its jumps */
};

static bool has_arena(const struct maps *maps)
{
	vec_each(mapping, &maps->mappings)
		if (arena_is_named(mapping->path))
			return true;
	return false;
}

static bool has_foreign_tracer(const struct kernel *kernel, pid_t tid)
{
	struct status status;

	return status_read(tid, &status, NULL) == 0 && status.tracer &&
	       status.tracer != kernel->session->client.monitor_pid;
}

/* A jump stands for a whole patch region, so one that starts before the site may cover it. */
static bool is_patched(const struct rival *rival, const struct uprobe *uprobe,
		       const struct mapping *mapping)
{
	const struct site_spec *site = &uprobe->known->site;
	const struct segment *segment = object_segment_at(uprobe->file->object, site->link_address);
	uint64_t first = MAX(mapping->file_offset, segment->file_offset);
	size_t before = (size_t)MIN(site->file_offset - first, RELOCATED_MAX_ORIGINAL - 1);
	uint64_t start = mapping->start + (site->file_offset - before - mapping->file_offset);
	const uint8_t *file = segment->bytes + (site->file_offset - before - segment->file_offset);
	uint8_t live[RELOCATED_MAX_ORIGINAL + PATCH_MAX] = {0};
	size_t unit = patch_sizes()->breakpoint;

	if (pread(rival->memory_fd, live, before + PATCH_MAX, (off_t)start) <
	    (ssize_t)(before + unit))
		return false;
	if (rival->is_attached && memcmp(live + before, file + before, unit) != 0)
		return true;
	for (size_t at = before % unit; at <= before; at += unit)
		if (memcmp(live + at, file + at, unit) != 0 && patch_target(live + at, start + at))
			return true;
	return false;
}

static bool maps_site(const struct mapping *mapping, const struct uprobe *uprobe)
{
	return mapping->executable && mapping->inode == uprobe->file->identity.st_ino &&
	       uprobe->known->site.file_offset - mapping->file_offset <
		       mapping->end - mapping->start;
}

static bool is_taken(const struct rival *rival, const struct uprobe *uprobe,
		     const struct maps *maps)
{
	vec_each(mapping, &maps->mappings)
		if (maps_site(mapping, uprobe) && is_patched(rival, uprobe, mapping))
			return true;
	return false;
}

/* Then the code differs from the file because of an earlier probe's uprobe. */
static bool is_ours_already(const struct uprobe *uprobe)
{
	const struct uprobe *first = map_get(&uprobe->file->counters, uprobe->file_offset);

	return first && first->known->public.mechanism == SDTRACE_SITE_UPROBE &&
	       first->known->probe->state == PROBE_ENABLED;
}

static int check_probe(struct kernel *kernel, struct kernel_probe *probe, const struct rival *rival,
		       const struct followed *process, const struct maps *maps, struct error *err)
{
	vec_each(uprobe, &probe->fresh)
		if (!is_ours_already(*uprobe) && is_taken(rival, *uprobe, maps))
			uprobe_refuse(kernel, *uprobe, EBUSY);
	vec_keep(uprobe, &probe->fresh, !(*uprobe)->is_refused);
	if (process->is_traced)
		return 0;
	vec_each(event, &probe->events)
		vec_each(uprobe, &(*event)->uprobes)
			if (is_taken(rival, *uprobe, maps))
				return fail(
					err, EBUSY,
					"another tracer has patched %s in process %d; stop that "
					"tracer first",
					(*uprobe)->known->public.name, process->pid);
	return 0;
}

int rivals_check(struct kernel *kernel, const struct followed *process, pid_t tid,
		 const struct maps *maps, struct error *err)
{
	bool is_attached = has_foreign_tracer(kernel, tid);
	AUTO_CLOSE int fd = is_attached || has_arena(maps) ? process_open_memory(tid) : -1;
	struct rival rival = {fd, is_attached};
	int result = 0;

	vec_each(probe, &kernel->probes)
		if (fd >= 0 && result == 0 && probe->public->state != PROBE_REMOVED)
			result = check_probe(kernel, probe, &rival, process, maps, err);
	return result;
}
