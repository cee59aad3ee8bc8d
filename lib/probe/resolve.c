/* From a probe of any kind to its sites. */
#include "probe/parsed.h"

int probe_resolve(const struct probe *probe, struct object *object, struct sites *out,
		  struct error *err)
{
	size_t old_count = out->count;

	if (probe->kind != PROBE_MARKER || !probe_matches_file(probe, object))
		return 0;

	int result = resolve_markers(probe, object, out, err);

	while (result < 0 && out->count > old_count)
		site_free(&out->items[--out->count]);
	return result;
}
