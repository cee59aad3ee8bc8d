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

	size_t left = found->specs.count - found->taken;
	size_t part = left < 2 * (size_t)RESOLUTION_PART ? left : RESOLUTION_PART;
	int result = found->result < 0 ? fail(err, -found->result, "%s", found->err.text) : 0;

	if (!vec_reserve(out, part))
		result = fail_memory(err);
	for (; result == 0 && out->count < part; found->taken++) {
		out->items[out->count++] = found->specs.items[found->taken];
		found->specs.items[found->taken] = (struct site_spec){0};
	}
	if (result < 0 || part == left) {
		sites_free(&found->specs);
		found->taken = 0;
	}
	return result;
}

bool resolutions_are_in_part(const struct resolutions *resolutions)
{
	vec_each(each, resolutions)
		if (each->taken)
			return true;
	return false;
}

void resolutions_free(struct resolutions *resolutions)
{
	vec_each(each, resolutions)
		sites_free(&each->specs);
	vec_free(resolutions);
	matched_code_free(&resolutions->matched);
}
