#include "resolve/known_names.h"

#include "resolve/markers.h"

static uint64_t hash_string(uint64_t seed, const char *text)
{
	return hash_bytes(seed, text, strlen(text) + 1);
}

static struct known_file *known_file_new(const struct file_names *names)
{
	const char *soname = names->soname ? names->soname : "";
	struct known_file *file = malloc(sizeof(*file) + strlen(names->path) + strlen(soname) + 2);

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

int known_names_add(struct known_names *names, struct object *object, struct error *err)
{
	struct file_names own = file_names_of(object);
	uint64_t file_key =
		hash_bytes(hash_string(0, own.path), &own.identity, sizeof(own.identity));
	const struct note *notes;
	size_t count;

	if (map_get(&names->files, file_key))
		return 0;

	struct known_file *file = known_file_new(&own);

	if (!keep(&names->files, file_key, file))
		return fail_memory(err);
	file->lent_fd = object_fd(object);
	file->own_fd = -1;
	file->debug_dirs = object_debug_dirs(object);

	int result = object_notes(object, &notes, &count, err);

	for (size_t i = 0; result == 0 && i < count; i++) {
		uint64_t key = hash_string(hash_string(file_key, notes[i].provider), notes[i].name);

		if (!note_is_discarded(object, &notes[i]) && !map_get(&names->markers, key) &&
		    !keep(&names->markers, key, known_marker_new(file, &notes[i])))
			result = fail_memory(err);
	}
	return result;
}

void known_names_free(struct known_names *names)
{
	struct known_file *file;

	map_each(file, &names->files)
		close_fd(&file->own_fd);
	map_free_values(&names->markers);
	map_free_values(&names->files);
}
