#include "monitor/patch/return_keys.h"

#include "arch/flow.h"

static bool add_key(struct site *site)
{
	struct fetch_step step = {.op = FETCH_ADD, .amount = (int64_t)return_key_offset(site)};
	struct fetch key = flow_return_address();

	return fetch_append(&key, step) && site_add_return_key(&site->spec, key);
}

static bool is_at_entry(const struct flow *flow)
{
	return flow->role >= ROLE_ENTRY && flow->role <= ROLE_CALL && flow->own_fields &&
	       !flow->copy && !flow->moving_stack;
}

bool return_keys_add_fields(const struct site_list *sites, bool any_departs)
{
	vec_each(site, sites) {
		any_departs |= (*site)->spec.flow.can_be_followed;
		if ((*site)->spec.flow.can_be_followed && !add_key(*site))
			return false;
	}
	vec_each(site, sites) {
		struct site_spec *spec = &(*site)->spec;

		spec->flow.has_return_address = any_departs && is_at_entry(&spec->flow);
		if (spec->flow.has_return_address &&
		    !site_add_own_field(spec, flow_return_address()))
			return false;
	}
	return true;
}
