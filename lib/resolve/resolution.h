/* What probe_resolve() has found for a probe in a file, ahead of the registry's asking. */
#pragma once

#include "ir/site_spec.h"
#include "resolve/matched_code.h"

/* Many sites are taken in parts of at least this size, so that no step is long. */
#define RESOLUTION_PART 10000

struct resolution {
	uint32_t probe_id;
	const struct probe_spec *spec;
	bool raise_only;

	int result;
	struct error err;
	struct sites specs;
	size_t taken;	  /* how many of those */
	bool any_departs; /* by a tail call that can be followed */
};

struct resolutions {
	struct resolution *items;
	size_t count;
	size_t capacity;
	struct matched_code matched; /* for the probes that are resolved as they are taken */
};

/* NULL if there is none for that probe. */
struct resolution *resolutions_find(const struct resolutions *resolutions, uint32_t probe_id);

/* Does what probe_resolve() does, but takes the next part of the resolution if there is one. */
int resolutions_take(struct resolutions *resolutions, uint32_t probe_id,
		     const struct probe_spec *spec, struct object *object, struct sites *out,
		     struct error *err);

/* Whether some sites of a probe have been taken, and others not yet. */
bool resolutions_are_in_part(const struct resolutions *resolutions);

void resolutions_free(struct resolutions *resolutions);
