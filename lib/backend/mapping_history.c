#include "backend/mapping_history.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

#include "dwarf/close.h"
#include "ipc/protocol.h"
#include "proc/status.h"
#include "proc/threads.h"
#include "proc/vdso.h"

#define STILL_THERE UINT64_MAX

/*
 * Files may take one in this many of the host's descriptors. Further files are held by their
 * mappings alone.
 */
#define DESCRIPTOR_SHARE 4

/* ---- Images ---- */

static void image_free(struct image *image)
{
	if (image && image->object)
		object_close(image->object);
	else if (image)
		perf_map_free(&image->perf_map);
	free(image);
}

void mapping_history_add_file(struct mapping_history *mappings, uint64_t key, struct object *object)
{
	struct image *image =
		mapping_history_has_file(mappings, key) ? NULL : calloc(1, sizeof(*image));
	struct rlimit limit;

	if (!image || !map_put(&mappings->files, key, image)) {
		mappings->out_of_memory |= !mapping_history_has_file(mappings, key);
		object_close(object);
		free(image);
		return;
	}
	image->object = object;
	object_set_debug_dirs(object, mappings->debug_dirs);
	fstat(object_fd(object), &image->identity);
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	    mappings->files.count > limit.rlim_cur / DESCRIPTOR_SHARE)
		object_drop_fd(object);
}

struct object *image_object(const struct image *image)
{
	const struct stat *before = &image->identity;
	struct stat now;

	if (!image->object || object_fd(image->object) < 0)
		return image->object;
	if (fstat(object_fd(image->object), &now) < 0 || now.st_size != before->st_size ||
	    now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
	    now.st_mtim.tv_nsec != before->st_mtim.tv_nsec)
		return NULL;
	return image->object;
}

/* ---- Generated code ---- */

/* One descriptor serves all the processes of a container. */
static int keep_directory(struct mapping_history *mappings, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	vec_each(known, &mappings->directories)
		if (known->device == status.st_dev && known->inode == status.st_ino)
			return known->fd;
	if (!vec_push(&mappings->directories,
		      (struct tmp_directory){fd, status.st_dev, status.st_ino}))
		return -1;
	return take_fd(&fd);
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
	struct image *image = calloc(1, sizeof(*image));
	struct placement all = {{0, UINT64_MAX}, 0, ticks, STILL_THERE, image};

	if (image && vec_push(&history->programs, all)) {
		perf_map_init(&image->perf_map, &home);
		return;
	}
	free(image);
	mappings->out_of_memory = true;
}

/* The host may still ask for the names of frames in this generated code, so then it is kept. */
static void retire(struct mapping_history *mappings, struct image *image)
{
	if (!image->has_frames) {
		image_free(image);
		return;
	}
	perf_map_finish(&image->perf_map);
	mappings->retired.items[mappings->retired.count++] = image;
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

void mapping_history_place(struct mapping_history *mappings, pid_t pid, uint64_t ticks,
			   struct code_range range, uint64_t key, uint64_t load_bias)
{
	struct history *history = history_for(mappings, pid);
	struct object *vdso;

	mappings->latest = MAX(mappings->latest, ticks);
	if (!history)
		return;
	if (!is_running(history))
		begin_program(mappings, history, ticks, history);
	if (key == FILE_KEY_VDSO && !mapping_history_has_file(mappings, key) &&
	    vdso_open(&vdso, NULL) == 0)
		mapping_history_add_file(mappings, key, vdso);
	vec_each(old, &history->files)
		if (old->range.start < range.end && range.start < old->range.end)
			end(mappings, old, ticks);

	struct placement new = {range, load_bias, ticks, STILL_THERE,
				map_get(&mappings->files, key)};

	mappings->out_of_memory |= new.image && !vec_push(&history->files, new);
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

		mappings->out_of_memory |= placement->until > ticks && !vec_push(&to->files, copy);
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
	vec_keep(placement, &history->files, placement->until > ticks);
	if (vec_reserve(&mappings->retired, history->programs.count)) {
		vec_each(placement, &history->programs)
			if (placement->until <= ticks)
				retire(mappings, placement->image);
		vec_keep(placement, &history->programs, placement->until > ticks);
	}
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
	struct image *image;

	map_each(history, &mappings->histories)
		history_free(history);
	map_each(image, &mappings->files)
		image_free(image);
	vec_each(retired, &mappings->retired)
		image_free(*retired);
	vec_each(directory, &mappings->directories)
		close_fd(&directory->fd);
	map_free(&mappings->histories);
	map_free(&mappings->files);
	vec_free(&mappings->retired);
	vec_free(&mappings->directories);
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
