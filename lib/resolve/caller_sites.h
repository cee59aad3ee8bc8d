/* The sites in a caller at which a tail call ends. */
#pragma once

#include "resolve/code_sites.h"

/* Does the work of probe_resolve_caller(), in the search's file. */
int resolve_caller(struct code_search *search, struct object *origin,
		   const struct site_spec *departure, uint64_t return_address);
