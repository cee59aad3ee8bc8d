#include "backend/uprobe/mapping_recorder.h"

#include "backend/uprobe/discovery.h"
#include "ipc/protocol.h"
#include "proc/mapped_file.h"
#include "proc/vdso.h"

/* A JIT compiler's mappings are not deferred, so only a program gone wrong has more than this. */
#define MOST_DEFERRED 4096

/* A process without a hit so far, which may be gone by the time that one is read. */
struct untracked_process {
	pid_t ancestor;		      /* whose maps show what it had at its fork, or 0 */
	VEC(struct mapping) mappings; /* since then; it owns their paths */
};

static struct mapping_history *history_of(const struct mapping_recorder *recorder)
{
	return &recorder->session->state.mappings;
}

/* ---- Placing ---- */

/* Opens the file at its first mapping, and again if it has been overwritten since. */
static const struct object *find_file(struct mapping_history *mappings, pid_t pid,
				      const struct mapping *mapping, uint64_t *key)
{
	uint64_t numbers[] = {mapping->device, mapping->inode};
	const struct image *image;
	struct object *object;

	*key = hash_bytes(hash_bytes(0, numbers, sizeof(numbers)), mapping->path,
			  strlen(mapping->path));
	*key = MAX(*key, FILE_KEY_VDSO + 1);
	image = images_find(&mappings->images, *key);
	if (image && image_object(image))
		return image->object;
	if (mapping_open(pid, mapping, &object, NULL) < 0)
		object = discovery_open_after_exit(mapping);
	image = object ? images_add_file(&mappings->images, *key, object) : NULL;
	return image ? image->object : NULL;
}

static const struct segment *code_in(const struct object *object, const struct mapping *mapping)
{
	size_t count;
	const struct segment *segments = object_segments(object, &count);

	for (const struct segment *segment = segments; segment < segments + count; segment++)
		if (segment->executable &&
		    segment->file_offset < mapping->file_offset + (mapping->end - mapping->start) &&
		    mapping->file_offset < segment->file_offset + segment->file_size)
			return segment;
	return NULL;
}

/* This records the whole segment, since an mprotect() of one page is reported as a mapping too. */
static void place(struct mapping_history *mappings, pid_t pid, uint64_t time,
		  const struct mapping *mapping)
{
	struct code_range range = {mapping->start, mapping->end};
	uint64_t key = FILE_KEY_NONE;
	const struct object *object =
		mapping->inode && !mapping->shared ? find_file(mappings, pid, mapping, &key) : NULL;
	const struct segment *code = object ? code_in(object, mapping) : NULL;

	if (!code) {
		mapping_history_place(mappings, pid, time, range,
				      strcmp(mapping->path, VDSO_NAME) == 0 ? FILE_KEY_VDSO
									    : FILE_KEY_NONE,
				      range.start);
		return;
	}
	range.start = mapping->start + code->file_offset - mapping->file_offset;
	range.end = range.start + code->memory_size;
	mapping_history_place(mappings, pid, time, range, key, range.start - code->link_address);
}

static void place_all(struct mapping_history *mappings, pid_t pid, uint64_t time,
		      const struct maps *maps)
{
	vec_each(mapping, &maps->mappings)
		if (mapping->executable)
			place(mappings, pid, time, mapping);
}

void mapping_recorder_scan(struct mapping_recorder *recorder, bool all)
{
	struct tracked_process *process;
	struct maps maps = {0};

	if (!recorder->is_on)
		return;
	ticks_refresh(recorder->clock);
	map_each(process, &recorder->tracker->processes) {
		uint64_t now = ticks_at(recorder->clock, monotonic_ns());

		if ((all || !mapping_history_knows(history_of(recorder), process->pid)) &&
		    maps_read(&maps, process_live_thread(process->pid), NULL) == 0)
			place_all(history_of(recorder), process->pid, now, &maps);
	}
	maps_free(&maps);
}

void mapping_recorder_join(struct mapping_recorder *recorder)
{
	recorder->is_on = recorder->session->settings.mappings;
}

void mapping_recorder_take_over(struct mapping_recorder *recorder)
{
	mapping_recorder_join(recorder);
	mapping_history_prune(history_of(recorder), UINT64_MAX);
	history_of(recorder)->latest = 0;
	mapping_recorder_scan(recorder, true);
}

/* ---- Processes that are not followed ---- */

static void untracked_free(struct untracked_process *process)
{
	if (!process)
		return;
	vec_each(mapping, &process->mappings)
		free((char *)mapping->path);
	vec_free(&process->mappings);
	free(process);
}

static struct untracked_process *untracked_for(struct mapping_recorder *recorder, pid_t pid)
{
	struct untracked_process *process = map_get(&recorder->untracked, (uint64_t)pid);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (process && !map_put(&recorder->untracked, (uint64_t)pid, process))
		free(take_pointer(process));
	return process;
}

/* Without memory for the mapping, stacks are cut where they enter the file. */
static void defer(struct untracked_process *process, struct mapping mapping)
{
	if (!process || process->mappings.count == MOST_DEFERRED ||
	    (!mapping.inode && strcmp(mapping.path, VDSO_NAME) != 0) ||
	    !vec_reserve(&process->mappings, 1))
		return;
	mapping.path = strdup(mapping.path);
	if (mapping.path)
		process->mappings.items[process->mappings.count++] = mapping;
}

void mapping_recorder_on_mapping(struct mapping_recorder *recorder,
				 const struct perf_record *record, const struct mapping *mapping)
{
	if (!recorder->is_on)
		return;
	if (process_tracker_find(recorder->tracker, record->pid) ||
	    mapping_history_knows(history_of(recorder), record->pid))
		place(history_of(recorder), record->pid, ticks_at(recorder->clock, record->time),
		      mapping);
	else if (recorder->session->all_processes)
		defer(untracked_for(recorder, record->pid), *mapping);
}

void mapping_recorder_on_untracked(struct mapping_recorder *recorder, pid_t pid, pid_t parent,
				   uint64_t time)
{
	if (!recorder->is_on || !recorder->session->all_processes)
		return;
	untracked_free(map_remove(&recorder->untracked, (uint64_t)pid));
	mapping_history_clear(history_of(recorder), pid, time);
	if (!parent)
		return;
	if (mapping_history_knows(history_of(recorder), parent)) {
		mapping_history_fork(history_of(recorder), parent, pid, time);
		return;
	}

	const struct untracked_process *from = map_get(&recorder->untracked, (uint64_t)parent);
	struct untracked_process *to = untracked_for(recorder, pid);

	if (to)
		to->ancestor = from && from->ancestor ? from->ancestor : parent;
	for (size_t i = 0; from && i < from->mappings.count; i++)
		defer(to, from->mappings.items[i]);
}

/* Maps that do not show the site where it was hit are those of some later program. */
static bool read_maps_of_hit(struct maps *maps, pid_t pid, const struct snapshot *snapshot)
{
	const struct mapping *mapping =
		pid > 0 && maps_read(maps, process_live_thread(pid), NULL) == 0
			? maps_find(maps, snapshot->pc)
			: NULL;

	return mapping && mapping->executable &&
	       mapping->file_offset + (snapshot->pc - mapping->start) ==
		       snapshot->uprobe->file_offset;
}

void mapping_recorder_on_hit(struct mapping_recorder *recorder, const struct perf_record *sample,
			     const struct snapshot *snapshot)
{
	struct mapping_history *mappings = history_of(recorder);

	if (!recorder->is_on || mapping_history_knows(mappings, sample->pid))
		return;

	struct untracked_process *process = map_remove(&recorder->untracked, (uint64_t)sample->pid);
	uint64_t ticks = ticks_at(recorder->clock, sample->time);
	struct maps maps = {0};

	/* The process is known from here on, even if nothing more can be learnt. */
	mapping_history_place(mappings, sample->pid, ticks, (struct code_range){0}, FILE_KEY_NONE,
			      0);
	if (read_maps_of_hit(&maps, sample->pid, snapshot) ||
	    (process && read_maps_of_hit(&maps, process->ancestor, snapshot)))
		place_all(mappings, sample->pid, ticks, &maps);
	for (size_t i = 0; process && i < process->mappings.count; i++)
		place(mappings, sample->pid, ticks, &process->mappings.items[i]);
	untracked_free(process);
	maps_free(&maps);
}

void mapping_recorder_free(struct mapping_recorder *recorder)
{
	struct untracked_process *process;

	map_each(process, &recorder->untracked)
		untracked_free(process);
	map_free(&recorder->untracked);
}
