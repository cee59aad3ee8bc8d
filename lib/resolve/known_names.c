#include "resolve/known_names.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/safe_open.h"
#include "dwarf/close.h"
#include "elf/open.h"
#include "resolve/markers.h"

#define MOST_RELEASED 256

/* ---- Catalogs ---- */

static bool is_same_file(const struct stat *status, const struct file_identity *identity)
{
	return status->st_dev == identity->device && status->st_ino == identity->inode &&
	       (uint64_t)status->st_size == identity->size;
}

/*
 * The file's path may be gone, or mean something only to the target. The lent descriptor then
 * serves, if it is still open. It is duplicated, because the question tends to be asked again after
 * a detach.
 */
static int open_again(struct known_file *file)
{
	const struct file_identity *identity = &file->names.identity;
	struct stat status;
	int fd = -1;

	if (stat(file->names.path, &status) == 0 && is_same_file(&status, identity))
		fd = path_open_regular(file->names.path, &status);
	if (fd < 0 && file->own_fd < 0 && fstat(file->lent_fd, &status) == 0 &&
	    is_same_file(&status, identity))
		file->own_fd = fcntl(file->lent_fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 && file->own_fd >= 0 ? fcntl(file->own_fd, F_DUPFD_CLOEXEC, 0) : fd;
}

static void drop_catalog(struct known_file *file)
{
	if (!file->catalog)
		return;
	name_catalog_free(file->catalog);
	object_close(file->catalog->object);
	free(take_pointer(file->catalog));
}

/* The file is opened each time, to see that it has not been overwritten under the catalog. */
struct name_catalog *known_file_catalog(struct known_file *file)
{
	AUTO_CLOSE int fd = open_again(file);
	struct object *object;
	struct stat status;
	bool is_there = fd >= 0 && fstat(fd, &status) == 0;

	if (is_there && file->catalog && is_same_file(&status, &file->names.identity) &&
	    !memcmp(&status.st_mtim, &file->catalog_mtime, sizeof(status.st_mtim)))
		return file->catalog;
	drop_catalog(file);
	if (!is_there || object_open_fd(take_fd(&fd), file->names.path, &object, NULL) < 0)
		return NULL;
	file->catalog = calloc(1, sizeof(*file->catalog));
	if (!file->catalog) {
		object_close(object);
		return NULL;
	}
	object_set_debug_dirs(object, file->debug_dirs);
	object_drop_fd(object);
	file->catalog->object = object;
	file->catalog_mtime = status.st_mtim;
	return file->catalog;
}

static void drop_catalogs(struct known_names *names)
{
	struct known_file *file;

	map_each(file, &names->files)
		drop_catalog(file);
}

/* ---- Files and markers ---- */

static uint64_t hash_string(uint64_t seed, const char *text)
{
	return hash_bytes(seed, text, strlen(text) + 1);
}

static struct known_file *known_file_new(const struct file_names *names)
{
	const char *soname = names->soname ? names->soname : "";
	struct known_file *file =
		calloc(1, sizeof(*file) + strlen(names->path) + strlen(soname) + 2);

	if (!file)
		return NULL;

	char *soname_copy = stpcpy(file->strings, names->path) + 1;

	stpcpy(soname_copy, soname);
	file->names =
		(struct file_names){file->strings, *soname ? soname_copy : NULL, names->identity};
	return file;
}

static struct known_marker *known_marker_new(const struct known_file *file, const struct note *note)
{
	struct known_marker *marker =
		malloc(sizeof(*marker) + strlen(note->provider) + strlen(note->name) + 2);

	if (!marker)
		return NULL;

	char *name = stpcpy(marker->provider, note->provider) + 1;

	stpcpy(name, note->name);
	marker->file = file;
	marker->name = name;
	return marker;
}

/* Takes over `value`, which is NULL if memory ran out. */
static bool keep(struct map *map, uint64_t key, void *value)
{
	if (value && map_put(map, key, value))
		return true;
	free(value);
	return false;
}

static uint64_t key_of(const struct file_names *own)
{
	return hash_bytes(hash_string(0, own->path), &own->identity, sizeof(own->identity));
}

static int add_markers(struct known_names *names, struct known_file *file, struct object *object,
		       struct error *err)
{
	const struct note *notes;
	size_t count;
	int result = object_notes(object, &notes, &count, err);

	for (size_t i = 0; result == 0 && i < count; i++) {
		uint64_t key =
			hash_string(hash_string(file->key, notes[i].provider), notes[i].name);

		if (!note_is_discarded(object, &notes[i]) && !map_get(&names->markers, key) &&
		    !(vec_push(&file->marker_keys, key) &&
		      keep(&names->markers, key, known_marker_new(file, &notes[i]))))
			result = fail_memory(err);
	}
	return result;
}

/* Sets `*out` even if the markers cannot be read. */
static int add(struct known_names *names, struct object *object, struct known_file **out,
	       struct error *err)
{
	struct file_names own = file_names_of(object);
	uint64_t key = key_of(&own);
	struct known_file *file = *out = map_get(&names->files, key);

	if (file) {
		file->lent_fd = object_fd(object);
		return 0;
	}
	drop_catalogs(names);
	file = known_file_new(&own);
	if (!keep(&names->files, key, file))
		return fail_memory(err);
	file->key = key;
	file->lent_fd = object_fd(object);
	file->own_fd = -1;
	file->debug_dirs = object_debug_dirs(object);
	*out = file;
	return add_markers(names, file, object, err);
}

int known_names_add(struct known_names *names, struct object *object, struct error *err)
{
	struct known_file *file;

	return add(names, object, &file, err);
}

struct known_file *known_names_hold(struct known_names *names, struct object *object)
{
	struct known_file *file;

	add(names, object, &file, NULL);
	if (file && file->holders++ == 0)
		vec_remove_value(&names->released, file);
	return file;
}

static void known_file_free(struct known_file *file)
{
	drop_catalog(file);
	close_fd(&file->own_fd);
	vec_free(&file->marker_keys);
	free(file);
}

static void forget(struct known_names *names, struct known_file *file)
{
	vec_remove_value(&names->released, file);
	vec_each(key, &file->marker_keys)
		free(map_remove(&names->markers, *key));
	known_file_free(map_remove(&names->files, file->key));
	names->has_forgotten = true;
}

void known_names_release(struct known_names *names, struct known_file *file)
{
	if (!file || --file->holders)
		return;
	if (!vec_push(&names->released, file))
		forget(names, file);
	else if (names->released.count > MOST_RELEASED)
		forget(names, names->released.items[0]);
}

void known_names_free(struct known_names *names)
{
	struct known_file *file;

	map_each(file, &names->files)
		known_file_free(file);
	map_free_values(&names->markers);
	map_free(&names->files);
	vec_free(&names->released);
}
