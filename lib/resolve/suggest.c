#include "resolve/suggest.h"

#include "lang/parsed.h"
#include "resolve/markers.h"
#include "resolve/ranking.h"
#include "resolve/suggest_code.h"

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
