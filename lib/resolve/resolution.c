#include "resolve/resolution.h"

#include "resolve/resolve.h"

struct resolution *resolutions_find(const struct resolutions *resolutions, uint32_t probe_id)
{
	vec_each(each, resolutions)
		if (each->probe_id == probe_id)
			return each;
	return NULL;
}

int resolutions_take(struct resolutions *resolutions, uint32_t probe_id,
		     const struct probe_spec *spec, struct object *object, struct sites *out,
		     struct error *err)
{
	struct resolution *found = resolutions_find(resolutions, probe_id);

	if (!found)
		return probe_resolve_next(spec, object, &resolutions->matched, out, err);

	int result = found->result < 0 ? fail(err, -found->result, "%s", found->err.text) : 0;

	*out = found->specs;
	vec_remove_unordered(resolutions, found - resolutions->items);
	return result;
}

void resolutions_free(struct resolutions *resolutions)
{
	vec_each(each, resolutions)
		sites_free(&each->specs);
	vec_free(resolutions);
	matched_code_free(&resolutions->matched);
}
