#include "monitor/patch/tail_calls.h"

#include "monitor/patch/module_sites.h"
#include "monitor/patch/return_keys.h"
#include "monitor/process/modules.h"
#include "monitor/ptrace/stop_world.h"

/* Generated code has no sites, so a call that returns there is not followed. */
static int find_sites(struct address_space *space, const struct module *origin,
		      const struct site *departure, struct known_return *known, struct error *err)
{
	const struct module *caller = address_space_module(space, known->runtime_address);
	AUTO_VEC struct site_list found = {0};

	if (!caller || !caller->file || !origin || !origin->file)
		return 0;

	module_resolve(space, origin);
	module_resolve(space, caller);

	int result =
		announcer_resolve_caller(&space->monitor->announcer, departure, caller->file,
					 known->runtime_address - caller->load_bias, &found, err);

	vec_each(site, &found) {
		uint64_t address = caller->load_bias + (*site)->spec.link_address;

		if ((*site)->spec.flow.role == ROLE_RETURNED)
			known->site_id = (*site)->id;
		if (armed_has_site(&space->armed, address, (*site)->id))
			continue;
		modules_prepare_site(space->monitor, caller->file, (*site)->spec.link_address);
		if (!vec_push(&space->armed.returns.new_sites, address))
			return fail_memory(err);
	}
	return result;
}

void tail_calls_learn(struct address_space *space, uint64_t site_address,
		      const struct site *departure, uint64_t key)
{
	struct return_addresses *returns = &space->armed.returns;
	struct known_return known = {.key = key,
				     .runtime_address = key - return_key_offset(departure)};
	struct error err;

	stop_world(space, WORK_ARM);
	if (return_addresses_find(returns, key))
		return;
	/* A file with no sites can have been loaded without a scan. */
	if (!address_space_module(space, known.runtime_address))
		modules_scan(space, false, NULL);
	if (find_sites(space, address_space_module(space, site_address), departure, &known, &err) <
	    0)
		address_space_warn_of(space, &err, "a tail call is not followed");
	if (!return_addresses_add(returns, known))
		monitor_out_of_memory(space->monitor);
}
