#include "resolve/functions.h"

#include "dwarf/coverage.h"
#include "elf/demangle.h"
#include "elf/go.h"
#include "lang/parsed.h"

struct search {
	const struct probe_spec *probe;
	struct object *object;
	struct inlined_set *set;       /* receives the matches, unless it is NULL */
	struct listed_functions *list; /* receives them if `set` is NULL */
	size_t first_listed;
};

/*
 * Whether the probe also covers inlined copies. The name of a clone or a part stands for that code
 * alone.
 */
static bool takes_copies(const struct probe_spec *probe, struct object *object)
{
	return (probe->kind == PROBE_ENTRY || probe->kind == PROBE_RETURN) &&
	       !probe->symbols_only && !glob_has_wildcards(&probe->name) &&
	       (name_split(probe->name.text).role == FUNCTION_WHOLE || object_is_go(object));
}

static bool list_one(struct search *search, const struct inlined_function *function)
{
	struct listed_functions *list = search->list;
	struct demangled source;
	int result = demangle(span_of(function->name), &source);
	const char *name = result == 0 ? object_keep_name(search->object, span_of(source.text))
				       : function->name;

	free(source.text);
	if (result == -ENOMEM || !name)
		return false;
	for (size_t i = search->first_listed; i < list->count; i++)
		if (!strcmp(list->items[i].shown.name, name) ||
		    (!function->is_symbol && list->items[i].shown.link_address))
			return true;

	struct sdtrace_function shown = {.file = object_path(search->object),
					 .name = name,
					 .symbol = function->name,
					 .is_inlined = true};

	return vec_push(list, (struct listed_function){shown, search->object, function->number});
}

static int consider(void *context, const struct inlined_function *function)
{
	struct search *search = context;
	int result = function_name_matches(search->probe, function->name, function->is_symbol);

	if (result <= 0)
		return result;
	return (search->set ? inlined_set_add(search->set, search->object, function->number)
			    : list_one(search, function))
		       ? 0
		       : -ENOMEM;
}

/* Only symbols have versions, so a name with a version matches no inlined function. */
static int search_by_name(struct search *search, struct error *err)
{
	struct span wanted = span_of(search->probe->name.text);
	struct inlined_search query = {wanted, demangled_clue(wanted), consider, search};

	return !name_split(wanted.text).version && object_each_inlined(search->object, &query) < 0
		       ? fail_memory(err)
		       : 0;
}

int inlined_match(const struct probe_spec *probe, struct object *object,
		  const struct function_matches *whole, struct inlined_matches *out,
		  struct error *err)
{
	struct search search = {probe, object, .set = &out->functions};

	if (!takes_copies(probe, object))
		return 0;
	out->name = whole->count ? whole->items[0].name : probe->name.text;

	int result = search_by_name(&search, err);

	/* DWARF may know a function by another name, as malloc by __libc_malloc. */
	vec_each(match, whole)
		if (result == 0 && !match->is_ifunc &&
		    !inlined_set_add_at(&out->functions, object, match->link_address))
			result = fail_memory(err);
	if (result == 0)
		result = function_symbols_match_parts(probe, object, &out->parts, err);
	vec_keep(part, &out->parts, !object_describes(object, part->link_address));
	return result;
}

void inlined_matches_free(struct inlined_matches *matches)
{
	inlined_set_free(&matches->functions);
	vec_free(&matches->parts);
}

int functions_exist(const struct probe_spec *probe, struct object *object, struct error *err)
{
	AUTO_INLINED struct inlined_matches matches = {0};
	int result = function_symbols_exist(probe, object, err);

	if (result)
		return result;
	result = inlined_match(probe, object, &(struct function_matches){0}, &matches, err);
	return result < 0 ? result : inlined_matches_exist(&matches);
}

int functions_list(const struct probe_spec *pattern, struct object *object,
		   struct listed_functions *out, struct error *err)
{
	struct search search = {pattern, object, .list = out, .first_listed = out->count};
	int result = function_symbols_list(pattern, object, out, err);

	if (result == 0 && pattern && takes_copies(pattern, object))
		result = search_by_name(&search, err);
	if (result < 0)
		out->count = search.first_listed;
	return result;
}
