#include "resolve/matched_code.h"

#include "analysis/function_exits.h"
#include "base/shortage.h"
#include "elf/object.h"
#include "lang/parsed.h"

/*
 * Only these probes analyse the same functions in the same order. An exact name also leads to the
 * functions that hold its inlined copies.
 */
static bool can_share(const struct probe_spec *probe)
{
	return (probe->kind == PROBE_ENTRY || probe->kind == PROBE_RETURN) &&
	       !probe->symbols_only && glob_has_wildcards(&probe->name);
}

int matched_code_find(struct matched_code *matched, const struct probe_spec *probe,
		      struct object *object, struct error *err)
{
	if (matched->pattern && matched->functions.object == object && can_share(probe) &&
	    strcmp(matched->pattern, probe->name.text) == 0)
		return 0;
	matched_code_free(matched);
	matched->functions.object = object;
	if (probe->kind == PROBE_ADDRESS)
		return 0;

	int result =
		function_symbols_match(probe, object, &matched->symbols, &matched->spellings, err);

	if (result == 0 && can_share(probe) && !(matched->pattern = strdup(probe->name.text)))
		return fail_memory(err);
	return result;
}

bool matched_code_find_ahead(struct matched_code *matched, const struct probe_spec *probe,
			     struct object *object)
{
	if (!can_share(probe))
		return false;
	shortage_watch();
	if (object_vouch(object, matched_code_find(matched, probe, object, NULL), NULL) == 0)
		return true;
	matched_code_free(matched);
	return false;
}

void matched_code_free(struct matched_code *matched)
{
	free(matched->pattern);
	vec_free(&matched->symbols);
	spellings_free(&matched->spellings);
	functions_close(&matched->functions);
	map_free_values(&matched->folding.by_start);
	*matched = (struct matched_code){0};
}
