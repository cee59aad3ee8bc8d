/* From a probe of any kind to its sites. */
#pragma once

#include "ir/site_spec.h"
#include "lang/probe.h"
#include "resolve/matched_code.h"

/*
 * Fills an empty list with the sites that the probe names in a mapped file: none if FILE rules it
 * out. A site that cannot be armed comes with its refusal, and a field that cannot be read is
 * unavailable. Too many sites become one that is refused.
 */
int probe_resolve(const struct probe_spec *probe, struct object *object, struct sites *out,
		  struct error *err);

/* The same for one of several probes in a row, which all get one object and one `matched`. */
int probe_resolve_next(const struct probe_spec *probe, struct object *object,
		       struct matched_code *matched, struct sites *out, struct error *err);

/*
 * Finds the sites that follow a tail call from `departure`, a site in `origin`, to its return
 * address in `object`. None if that address does not come after a call.
 */
int probe_resolve_caller(const struct probe_spec *probe, struct object *origin,
			 const struct site_spec *departure, struct object *object,
			 uint64_t return_address, struct sites *out, struct error *err);
