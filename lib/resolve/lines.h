/* The sites of a line probe: one for each place where execution enters the line. */
#pragma once

#include "ir/site_spec.h"
#include "lang/probe.h"

/* Does the work of probe_resolve() for a line, once FILE is known to match. */
int resolve_line(const struct probe_spec *probe, struct object *object, struct sites *out,
		 struct error *err);
