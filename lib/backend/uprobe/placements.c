#include "backend/uprobe/placements.h"

#include "backend/uprobe/catalog.h"
#include "backend/uprobe/process_tracker.h"
#include "backend/uprobe/ticks.h"
#include "ipc/protocol.h"
#include "proc/vdso.h"

/* A JIT compiler's mappings are not kept, so only a program gone wrong has more. */
#define MOST_DEFERRED 4096

/* A process without a hit so far, which may be gone by the time that one is read. */
struct stranger {
	pid_t forebear;		      /* whose maps show what it had at its fork, or 0 */
	VEC(struct mapping) mappings; /* since then; it owns their paths */
};

static struct mapping_history *mapping_history_of(const struct kernel *kernel)
{
	return &kernel->session->state.mappings;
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
	for (*key = MAX(*key, FILE_KEY_VDSO + 1); (image = map_get(&mappings->files, *key)); ++*key)
		if (image_object(image))
			return image->object;
	if (mapping_open(pid, mapping, &object, NULL) < 0)
		object = catalog_open_after_exit(mapping);
	if (object)
		mapping_history_add_file(mappings, *key, object);
	return mapping_history_has_file(mappings, *key) ? object : NULL;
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

/* The whole segment, since changing the protection of one page is reported as a mapping too. */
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

void placements_scan(struct kernel *kernel, bool all)
{
	struct followed *process;
	struct maps maps = {0};

	if (!kernel->keeps_history)
		return;
	ticks_refresh(kernel);
	map_each(process, &kernel->processes) {
		uint64_t now = ticks_at(kernel, monotonic_ns());

		if ((all || !mapping_history_knows(mapping_history_of(kernel), process->pid)) &&
		    maps_read(&maps, process_live_thread(process->pid), NULL) == 0)
			place_all(mapping_history_of(kernel), process->pid, now, &maps);
	}
	maps_free(&maps);
}

void placements_begin(struct kernel *kernel)
{
	kernel->keeps_history = kernel->session->settings.stacks;
	mapping_history_prune(mapping_history_of(kernel), UINT64_MAX);
	mapping_history_of(kernel)->latest = 0;
	placements_scan(kernel, true);
}

/* ---- Processes that are not followed ---- */

static void stranger_free(struct stranger *stranger)
{
	if (!stranger)
		return;
	vec_each(mapping, &stranger->mappings)
		free((char *)mapping->path);
	vec_free(&stranger->mappings);
	free(stranger);
}

static struct stranger *stranger_for(struct kernel *kernel, pid_t pid)
{
	struct stranger *stranger = map_get(&kernel->strangers, (uint64_t)pid);

	if (stranger)
		return stranger;
	stranger = calloc(1, sizeof(*stranger));
	if (stranger && !map_put(&kernel->strangers, (uint64_t)pid, stranger))
		free(take_pointer(stranger));
	return stranger;
}

/* Without memory for it, stacks are cut where they enter the file. */
static void defer(struct stranger *stranger, struct mapping mapping)
{
	if (!stranger || stranger->mappings.count == MOST_DEFERRED ||
	    (!mapping.inode && strcmp(mapping.path, VDSO_NAME) != 0) ||
	    !vec_reserve(&stranger->mappings, 1))
		return;
	mapping.path = strdup(mapping.path);
	if (mapping.path)
		stranger->mappings.items[stranger->mappings.count++] = mapping;
}

void placements_on_mapping(struct kernel *kernel, const struct perf_record *record,
			   const struct mapping *mapping)
{
	if (!kernel->keeps_history)
		return;
	if (map_get(&kernel->processes, (uint64_t)record->pid) ||
	    mapping_history_knows(mapping_history_of(kernel), record->pid))
		place(mapping_history_of(kernel), record->pid, ticks_at(kernel, record->time),
		      mapping);
	else if (kernel->session->all_processes)
		defer(stranger_for(kernel, record->pid), *mapping);
}

void placements_on_stranger(struct kernel *kernel, pid_t pid, pid_t parent, uint64_t time)
{
	if (!kernel->keeps_history || !kernel->session->all_processes)
		return;
	stranger_free(map_remove(&kernel->strangers, (uint64_t)pid));
	mapping_history_clear(mapping_history_of(kernel), pid, time);
	if (!parent)
		return;
	if (mapping_history_knows(mapping_history_of(kernel), parent)) {
		mapping_history_fork(mapping_history_of(kernel), parent, pid, time);
		return;
	}

	const struct stranger *from = map_get(&kernel->strangers, (uint64_t)parent);
	struct stranger *to = stranger_for(kernel, pid);

	if (to)
		to->forebear = from && from->forebear ? from->forebear : parent;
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

void placements_on_hit(struct kernel *kernel, const struct perf_record *sample,
		       const struct snapshot *snapshot)
{
	struct mapping_history *mappings = mapping_history_of(kernel);

	if (!kernel->keeps_history || mapping_history_knows(mappings, sample->pid))
		return;

	struct stranger *stranger = map_remove(&kernel->strangers, (uint64_t)sample->pid);
	uint64_t ticks = ticks_at(kernel, sample->time);
	struct maps maps = {0};

	/* It is known from here on, even if nothing more can be learnt. */
	mapping_history_place(mappings, sample->pid, ticks, (struct code_range){0}, FILE_KEY_NONE,
			      0);
	if (read_maps_of_hit(&maps, sample->pid, snapshot) ||
	    (stranger && read_maps_of_hit(&maps, stranger->forebear, snapshot)))
		place_all(mappings, sample->pid, ticks, &maps);
	for (size_t i = 0; stranger && i < stranger->mappings.count; i++)
		place(mappings, sample->pid, ticks, &stranger->mappings.items[i]);
	stranger_free(stranger);
	maps_free(&maps);
}

void placements_free(struct kernel *kernel)
{
	struct stranger *stranger;

	map_each(stranger, &kernel->strangers)
		stranger_free(stranger);
	map_free(&kernel->strangers);
}
