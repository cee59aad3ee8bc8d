/* The fields by which a tail call that leaves its file is followed to its return address. */
#pragma once

#include "resolve/registry.h"

/* A site's key is the return address plus this, so that each probe and group has its own. */
static inline uint64_t return_key_offset(const struct site *site)
{
	return hash_mix(site->spec.flow.scope, site->probe->id);
}

/*
 * Gives each of one probe's sites that leaves by such a call the field that is looked up. Entries
 * that could be taken for its callee's get their return address; `any_departs` says that they could
 * even if none of these sites leaves so. False if memory ran out.
 */
MUST_CHECK bool return_keys_add_fields(const struct site_list *sites, bool any_departs);
