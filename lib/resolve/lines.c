#include "resolve/lines.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/shared.h"
#include "base/text.h"
#include "dwarf/line_places.h"
#include "dwarf/lines.h"
#include "elf/symbols.h"
#include "lang/parsed.h"
#include "lang/scopes.h"

#define SCATTERED                                                                                 \
	"without DWARF, Go does not mark where a statement starts; this counts the line's first " \
	"instruction, which may run more or less often"

/* Leaves out the "." and the "DIRECTORY/.." that compilers keep in paths. */
static void tidy_path(char *path)
{
	char *start = path + (path[0] == '/'), *to = start;
	size_t depth = 0;

	for (const char *from = start; *from;) {
		size_t length = strcspn(from, "/");
		bool goes_up = length == 2 && starts_with(from, "..");
		size_t whole = length + (from[length] == '/');

		if (goes_up && depth > 0) {
			for (to--; to > start && to[-1] != '/';)
				to--;
			depth--;
		} else if (length > 1 || (length == 1 && from[0] != '.')) {
			memmove(to, from, whole);
			to += whole;
			depth += !goes_up;
		}
		from += whole;
	}
	*to = '\0';
}

static bool matches_tail(const struct glob *source, const char *path)
{
	for (const char *tail = path; tail; tail = strchr(tail, '/')) {
		if (tail == path && glob_matches(source, path, strlen(path)))
			return true;
		tail += *tail == '/';
		if (glob_matches(source, tail, strlen(tail)))
			return true;
	}
	return false;
}

static bool matches_source(const void *context, const char *path)
{
	char tidy[PATH_MAX];

	if (matches_tail(context, path))
		return true;
	if (snprintf(tidy, sizeof(tidy), "%s", path) >= (int)sizeof(tidy))
		return false;
	tidy_path(tidy);
	return strcmp(tidy, path) != 0 && matches_tail(context, tidy);
}

/* The caller frees the site, even after a failure. */
static int make_line_site(const struct probe_spec *probe, struct object *object,
			  const struct line_place *found, struct site_spec *site, struct error *err)
{
	const char *source =
		glob_has_wildcards(&probe->name) ? base_name(found->source) : probe->name.text;
	struct symbol function;
	bool has_function = object_function_at(object, found->place.link_address, &function);

	*site = (struct site_spec){
		.name = shared_take_text(format_new("line:%s:%" PRIu32, source, found->place.line)),
		.function = has_function ? shared_text(function.name) : NULL,
		.link_address = found->place.link_address,
	};
	if (!site->name || (has_function && !site->function))
		return fail_memory(err);
	if (found->is_scattered && !(site->note = strdup(SCATTERED)))
		return fail_memory(err);
	if (!object_file_offset(object, site->link_address, &site->file_offset)) {
		site->refusal = strdup("the file holds no code at its address");
		return site->refusal ? 0 : fail_memory(err);
	}
	return plan_at_line(probe, object, &found->place, &site->plan, err);
}

int resolve_line(const struct probe_spec *probe, struct object *object, struct sites *out,
		 struct error *err)
{
	AUTO_FREE char *text = strdup(probe->name.text);
	AUTO_VEC struct line_places places = {0};
	struct glob source = {text, probe->name.literal};
	struct source_line wanted = {matches_source, &source, (uint32_t)probe->number};

	if (!text)
		return fail_memory(err);
	if (probe->number != wanted.line)
		return 0;
	tidy_path(text);

	int result = object_line_places(object, &wanted, &places, err);

	for (size_t i = 0; result == 0 && i < places.count; i++) {
		struct site_spec site;

		result = make_line_site(probe, object, &places.items[i], &site, err);
		if (result == 0 && !sites_push(out, site))
			result = fail_memory(err);
		if (result < 0)
			site_free(&site);
	}
	return result;
}
