#include "backend/mapping_history.h"

#include <stdio.h>

#include "ipc/protocol.h"
#include "proc/status.h"
#include "proc/threads.h"
#include "proc/vdso.h"

#define STILL_THERE UINT64_MAX

/* ---- Generated code ---- */

/* One descriptor serves all the processes of a container. */
static int keep_directory(struct mapping_history *mappings, const char *path)
{
	int fd = folders_open(&mappings->tmp_folders, path);

	return MAX(fd, -1);
}

/*
 * Finds where the process keeps its perf map. One that is gone already is taken to have shared /tmp
 * with its parent or its previous program, or else with us.
 */
static struct perf_map_home find_home(struct mapping_history *mappings, pid_t pid,
				      const struct history *before)
{
	struct perf_map_home home = {-1, pid, pid, geteuid()};
	struct status status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/root/tmp", process_live_thread(pid));
	if (status_read(pid, &status, NULL) == 0)
		home = (struct perf_map_home){keep_directory(mappings, path), pid, status.own_pid,
					      status.uid[1]};
	if (home.directory_fd >= 0)
		return home;
	if (!before->programs.count) {
		home.directory_fd = home.own_pid == pid ? keep_directory(mappings, "/tmp") : -1;
		return home;
	}

	const struct perf_map_home *last =
		&before->programs.items[before->programs.count - 1].image->perf_map.home;

	if (last->pid == pid)
		return *last;
	return (struct perf_map_home){last->own_pid == last->pid ? last->directory_fd : -1, pid,
				      pid, last->uid};
}

static bool is_running(const struct history *history)
{
	return history->programs.count &&
	       history->programs.items[history->programs.count - 1].until == STILL_THERE;
}

bool mapping_history_knows(const struct mapping_history *mappings, pid_t pid)
{
	const struct history *history = map_get(&mappings->histories, (uint64_t)pid);

	return history && is_running(history);
}

static void begin_program(struct mapping_history *mappings, struct history *history, uint64_t ticks,
			  const struct history *before)
{
	struct perf_map_home home = find_home(mappings, history->pid, before);
	struct image *image =
		vec_reserve(&history->programs, 1) ? image_new_generated(&home) : NULL;

	mappings->out_of_memory |= !image;
	if (image)
		history->programs.items[history->programs.count++] =
			(struct placement){{0, UINT64_MAX}, 0, ticks, STILL_THERE, image};
}

/* ---- Changes ---- */

static struct history *history_for(struct mapping_history *mappings, pid_t pid)
{
	struct history *history = map_get(&mappings->histories, (uint64_t)pid);

	if (history)
		return history;
	history = calloc(1, sizeof(*history));
	if (history && map_put(&mappings->histories, (uint64_t)pid, history)) {
		history->pid = pid;
		return history;
	}
	free(history);
	mappings->out_of_memory = true;
	return NULL;
}

static void note_end(struct mapping_history *mappings, uint64_t ticks)
{
	if (ticks != STILL_THERE && (!mappings->first_end || ticks < mappings->first_end))
		mappings->first_end = ticks;
}

static void end(struct mapping_history *mappings, struct placement *placement, uint64_t ticks)
{
	if (placement->until != STILL_THERE || placement->since > ticks)
		return;
	placement->until = ticks;
	note_end(mappings, ticks);
}

static void add_placement(struct mapping_history *mappings, struct history *history,
			  struct placement placement)
{
	if (vec_push(&history->files, placement))
		images_use(&mappings->images, placement.image);
	else
		mappings->out_of_memory = true;
}

/* Every process has the same vDSO, so it is held for good. */
static void add_vdso(struct images *images)
{
	struct object *vdso;
	struct image *image =
		vdso_open(&vdso, NULL) == 0 ? images_add_file(images, FILE_KEY_VDSO, vdso) : NULL;

	if (image)
		images_hold(images, image);
}

void mapping_history_place(struct mapping_history *mappings, pid_t pid, uint64_t ticks,
			   struct code_range range, uint64_t key, uint64_t load_bias)
{
	struct history *history = history_for(mappings, pid);

	mappings->latest = MAX(mappings->latest, ticks);
	if (!history)
		return;
	if (!is_running(history))
		begin_program(mappings, history, ticks, history);
	if (key == FILE_KEY_VDSO && !images_find(&mappings->images, key))
		add_vdso(&mappings->images);
	vec_each(old, &history->files)
		if (old->range.start < range.end && range.start < old->range.end)
			end(mappings, old, ticks);

	struct placement new = {range, load_bias, ticks, STILL_THERE,
				images_find(&mappings->images, key)};

	if (new.image)
		add_placement(mappings, history, new);
}

void mapping_history_clear(struct mapping_history *mappings, pid_t pid, uint64_t ticks)
{
	struct history *history = map_get(&mappings->histories, (uint64_t)pid);

	mappings->latest = MAX(mappings->latest, ticks);
	if (!history)
		return;
	vec_each(placement, &history->files)
		end(mappings, placement, ticks);
	vec_each(placement, &history->programs)
		end(mappings, placement, ticks);
}

void mapping_history_fork(struct mapping_history *mappings, pid_t parent, pid_t child,
			  uint64_t ticks)
{
	const struct history *from = map_get(&mappings->histories, (uint64_t)parent);
	struct history *to = from && parent != child ? history_for(mappings, child) : NULL;

	mapping_history_clear(mappings, child, ticks);
	if (!to)
		return;
	begin_program(mappings, to, ticks, from);
	vec_each(placement, &from->files) {
		struct placement copy = {placement->range, placement->load_bias, ticks, STILL_THERE,
					 placement->image};

		if (placement->until > ticks)
			add_placement(mappings, to, copy);
	}
}

/* ---- Forgetting ---- */

static void history_free(struct history *history)
{
	vec_each(placement, &history->programs)
		image_free(placement->image);
	vec_free(&history->programs);
	vec_free(&history->files);
	free(history);
}

static void prune_history(struct mapping_history *mappings, struct history *history, uint64_t ticks)
{
	vec_each(placement, &history->files)
		if (placement->until <= ticks)
			images_release(&mappings->images, placement->image);
	vec_keep(placement, &history->files, placement->until > ticks);
	vec_keep(placement, &history->programs,
		 placement->until > ticks || !images_retire(&mappings->images, placement->image));
	vec_each(placement, &history->files)
		note_end(mappings, placement->until);
	vec_each(placement, &history->programs)
		note_end(mappings, placement->until);
}

void mapping_history_prune(struct mapping_history *mappings, uint64_t ticks)
{
	AUTO_VEC VEC(struct history *) empty = {0};
	struct history *history;

	if (ticks != STILL_THERE && (!mappings->first_end || mappings->first_end > ticks))
		return;
	mappings->first_end = 0;
	map_each(history, &mappings->histories) {
		prune_history(mappings, history, ticks);
		if (!history->files.count && !history->programs.count && !vec_push(&empty, history))
			note_end(mappings, ticks);
	}
	vec_each(gone, &empty)
		history_free(map_remove(&mappings->histories, (uint64_t)(*gone)->pid));
}

void mapping_history_free(struct mapping_history *mappings)
{
	struct history *history;

	map_each(history, &mappings->histories)
		history_free(history);
	images_free(&mappings->images);
	folders_free(&mappings->tmp_folders);
	map_free(&mappings->histories);
}

/* ---- Looking up ---- */

static bool holds(const struct placement *placement, uint64_t ticks, uint64_t runtime_address)
{
	return runtime_address >= placement->range.start &&
	       runtime_address < placement->range.end && ticks >= placement->since &&
	       ticks < placement->until;
}

const struct placement *history_find(struct history *history, uint64_t ticks,
				     uint64_t runtime_address)
{
	struct placement *files = history->files.items;

	for (size_t i = 0; i < history->files.count; i++) {
		if (!holds(&files[i], ticks, runtime_address))
			continue;
		if (i < 2)
			return &files[i];

		/* Stacks keep to a few of the files, so those drift to the front. */
		struct placement found = files[i];

		files[i] = files[i / 2];
		files[i / 2] = found;
		return &files[i / 2];
	}
	vec_each(program, &history->programs)
		if (holds(program, ticks, runtime_address))
			return program;
	return NULL;
}
