/* What probe_resolve() has found for a probe in a file, ahead of the registry's asking. */
#pragma once

#include "resolve/matched_code.h"

struct resolution {
	uint32_t probe_id;
	const struct probe_spec *spec;
	bool raise_only;

	int result;
	struct error err;
	struct sites specs;
};

struct resolutions {
	struct resolution *items;
	size_t count;
	size_t capacity;
	struct matched_code matched; /* for the probes that are resolved as they are taken */
};

/* NULL if there is none for that probe. */
struct resolution *resolutions_find(const struct resolutions *resolutions, uint32_t probe_id);

/* Does what probe_resolve() does, but takes the probe's resolution out of the list if it has one.
 */
int resolutions_take(struct resolutions *resolutions, uint32_t probe_id,
		     const struct probe_spec *spec, struct object *object, struct sites *out,
		     struct error *err);

void resolutions_free(struct resolutions *resolutions);
