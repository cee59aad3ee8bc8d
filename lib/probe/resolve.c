/* From a probe of any kind to its sites. */
#include "probe/code_sites.h"
#include "probe/functions.h"
#include "probe/scopes.h"

/* At one address, a function that was named for itself comes before an IFUNC's candidate. */
static int compare_subjects(const void *a, const void *b)
{
	const struct subject *left = a, *right = b;

	return left->start != right->start ? COMPARE(left->start, right->start)
					   : COMPARE(left->resolver, right->resolver);
}

static int gather_subjects(struct code_search *search, const struct function_matches *matches)
{
	struct subjects *subjects = &search->subjects;
	uint64_t last = UINT64_MAX;

	vec_each(match, matches) {
		struct subject subject = {match->name, match->link_address, match->size, 0};
		int result = 0;

		if (match->is_ifunc)
			result =
				ifunc_expand(search, match->name, match->link_address, match->size);
		else if (!vec_push(subjects, subject))
			result = fail_memory(search->err);
		if (result < 0)
			return result;
	}
	vec_sort(subjects, compare_subjects);
	vec_keep(subject, subjects, subject->start != last && (last = subject->start, true));
	return 0;
}

static int resolve_code(const struct probe *probe, struct object *object, struct sites *out,
			struct error *err)
{
	struct code_search search = {probe, object, {.object = object}, {0}, out, err};
	AUTO_VEC struct function_matches matches = {0};
	int result =
		probe->kind == PROBE_ADDRESS ? 0 : functions_match(probe, object, &matches, err);

	if (result < 0 || (probe->kind != PROBE_ADDRESS && matches.count == 0))
		return result;
	result = routines_open(&search.routines, err);
	if (result == 0)
		result = gather_subjects(&search, &matches);
	if (result == 0 && probe->kind == PROBE_ENTRY)
		result = resolve_entries(&search);
	else if (result == 0 && probe->kind == PROBE_RETURN)
		result = resolve_returns(&search);
	else if (result == 0)
		result = resolve_instructions(&search);
	vec_free(&search.subjects);
	routines_close(&search.routines);
	return result;
}

int probe_resolve(const struct probe *probe, struct object *object, struct sites *out,
		  struct error *err)
{
	size_t old_count = out->count;
	int result;

	if (!probe_matches_file(probe, object))
		return 0;
	if (probe->kind == PROBE_MARKER)
		result = resolve_markers(probe, object, out, err);
	else if (probe->kind == PROBE_LINE)
		result = resolve_line(probe, object, out, err);
	else
		result = resolve_code(probe, object, out, err);
	for (size_t i = old_count; probe->kind == PROBE_LINE && i < out->count; i++)
		out->items[i].kind = SDTRACE_KIND_LINE;
	while (result < 0 && out->count > old_count)
		site_free(&out->items[--out->count]);
	return result;
}
