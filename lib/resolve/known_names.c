#include "resolve/known_names.h"

#include "resolve/markers.h"

#define MOST_RELEASED 256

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
