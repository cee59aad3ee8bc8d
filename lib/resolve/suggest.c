/* Why a probe matched nothing, and what may have been meant. */
#include "resolve/suggest.h"

#include <stdio.h>

#include "elf/sdt_notes.h"

#define SUGGESTION_SPREAD 2 /* a name that is so much further off than the nearest is no help */

struct known_marker {
	const struct known_file *file;
	const char *name;
	char provider[];
};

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

static int compare_suggestions(const void *left, const void *right)
{
	const struct suggestion *a = left;
	const struct suggestion *b = right;

	return a->distance != b->distance ? COMPARE(a->distance, b->distance)
					  : strcmp(a->text, b->text);
}

void ranking_offer(struct ranking *ranking, size_t distance, const char *provider, const char *name)
{
	struct suggestion *newcomer = &ranking->items[ranking->count];

	newcomer->distance = distance;
	snprintf(newcomer->text, sizeof(newcomer->text), "%s%s%s", provider ? provider : "",
		 provider ? ":" : "", name);
	for (size_t i = 0; i < ranking->count; i++)
		if (!strcmp(ranking->items[i].text, newcomer->text))
			return;
	qsort(ranking->items, ranking->count + 1, sizeof(*newcomer), compare_suggestions);
	ranking->count = MIN(ranking->count + 1, SUGGESTIONS);
}

int ranking_append(const struct ranking *ranking, struct error *err)
{
	const struct suggestion *items = ranking->items;
	size_t count = ranking->count;

	while (count > 1 && items[count - 1].distance > items[0].distance + SUGGESTION_SPREAD)
		count--;
	for (size_t i = 0; err && i < count; i++) {
		const char *first = count == 1 ? "; the nearest is" : "; the nearest are";
		const char *later = i + 1 == count ? " and" : ",";

		error_set(err, ENOENT, "%s%s %s", err->text, i ? later : first, items[i].text);
	}
	return -ENOENT;
}

static bool any_file_matches(const struct probe_spec *probe, const struct known_names *names)
{
	const struct known_file *file;

	map_each(file, &names->files)
		if (file_rule_matches(&probe->file, &file->names))
			return true;
	return false;
}

static int explain_no_file(const struct probe_spec *probe, const struct known_names *names,
			   struct error *err)
{
	const struct glob *wanted = &probe->file.glob;
	bool is_path = file_rule_is_path(&probe->file);
	const struct known_marker *marker;
	const struct known_file *file;
	struct ranking ranking = {0};

	/* A file that has the marker is a better guess than one with a similar name. */
	map_each(marker, &names->markers) {
		const char *path = marker->file->names.path;
		const char *name = is_path ? path : base_name(path);

		if (probe->kind == PROBE_MARKER &&
		    probe_matches_marker(probe, marker->provider, marker->name))
			ranking_offer(&ranking, glob_distance(wanted, name), NULL, name);
	}
	if (ranking.count)
		return fail(err, ENOENT, "no mapped file matches %s, but the marker is in %s",
			    wanted->text, ranking.items[0].text);
	map_each(file, &names->files) {
		const char *name = is_path ? file->names.path : base_name(file->names.path);

		ranking_offer(&ranking, glob_distance(wanted, name), NULL, name);
	}
	error_set(err, ENOENT, "no mapped file matches %s", wanted->text);
	return ranking_append(&ranking, err);
}

int probe_explain_no_match(const struct probe_spec *probe, const struct known_names *names,
			   struct error *err)
{
	const char *file = probe->file.glob.text;
	const char *provider = probe->provider.text ? probe->provider.text : "*";
	const char *name = probe->name.text;
	const struct known_marker *marker;
	struct ranking ranking = {0};
	struct ranking elsewhere = {0};

	if (file && !any_file_matches(probe, names))
		return explain_no_file(probe, names, err);
	if (probe->kind != PROBE_MARKER)
		return explain_no_code(probe, names, err);
	map_each(marker, &names->markers) {
		size_t distance = glob_distance(&probe->provider, marker->provider) +
				  glob_distance(&probe->name, marker->name);

		if (file_rule_matches(&probe->file, &marker->file->names))
			ranking_offer(&ranking, distance, marker->provider, marker->name);
		else if (distance == 0)
			ranking_offer(&elsewhere, 0, NULL, marker->file->names.path);
	}
	if (elsewhere.count)
		return fail(err, ENOENT, "no marker in %s matches %s:%s, but one in %s does", file,
			    provider, name, elsewhere.items[0].text);
	if (!ranking.count)
		return fail(err, ENOENT, "no marker matches %s:%s: %s has no markers at all",
			    provider, name, file ? file : "the target");
	error_set(err, ENOENT, "no marker %s%s%smatches %s:%s", file ? "in " : "", file ? file : "",
		  file ? " " : "", provider, name);
	return ranking_append(&ranking, err);
}
