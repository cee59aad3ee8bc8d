#include "monitor/patch/ifunc_choices.h"

#include "elf/pointers.h"
#include "monitor/patch/module_sites.h"

static uint64_t key_of(const struct site *site, uint64_t link_address)
{
	return hash_bytes(site->probe->id, &link_address, sizeof(link_address));
}

static bool is_candidate(const struct module *module, const struct site *choice,
			 uint64_t link_address)
{
	vec_each(site, &module->file->sites)
		if ((*site)->probe == choice->probe && (*site)->spec.flow.is_subject &&
		    (*site)->spec.flow.function == link_address)
			return true;
	return false;
}

static bool is_for(const struct module *module, const struct module *user,
		   const struct function_slot *slot, const struct site *choice)
{
	if (!slot->symbol)
		return user == module && slot->resolver == choice->spec.flow.resolver;
	return strcmp(slot->symbol, strchr(choice->spec.name, ':') + 1) == 0;
}

/* Reads the choice from a GOT slot of `user`. A slot that is still unbound points into `user`. */
static bool read_choice(struct address_space *space, const struct module *module,
			const struct module *user, const struct site *choice, uint64_t *out)
{
	const struct function_slot *slots;
	uint64_t value;
	size_t count;

	if (!user->file || object_function_slots(user->file->object, &slots, &count, NULL) < 0)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (!is_for(module, user, &slots[i], choice) ||
		    !address_space_read(space, user->load_bias + slots[i].link_address, &value,
					sizeof(value)))
			continue;
		*out = value - module->load_bias;
		if (is_candidate(module, choice, *out))
			return true;

		const struct mapping *place = maps_find(&space->proc.maps, value);

		if (place && place->executable && !place->inode)
			host_warn_of_gap(
				&space->monitor->host, address_space_pid(space),
				"%s is not traced: it is an IFUNC that chose code outside any file",
				choice->spec.name);
	}
	return false;
}

void ifunc_choices_read(struct ifunc_choices *choices, struct address_space *space,
			const struct module *module)
{
	uint64_t chosen;

	vec_each(site, &module->file->sites) {
		const struct flow *flow = &(*site)->spec.flow;

		if (module->fresh || flow->role != ROLE_CHOICE ||
		    !site_is_wanted(space->monitor, *site) ||
		    map_get(&choices->known, key_of(*site, flow->resolver)))
			continue;
		vec_each(user, &space->modules)
			if (read_choice(space, module, user, *site, &chosen) &&
			    map_put(&choices->known, key_of(*site, chosen), choices) &&
			    map_put(&choices->known, key_of(*site, flow->resolver), choices))
				break;
	}
}

bool ifunc_choices_rule_out(const struct ifunc_choices *choices, const struct site *site)
{
	const struct flow *flow = &site->spec.flow;

	if (!flow->resolver || !map_get(&choices->known, key_of(site, flow->resolver)))
		return false;
	return flow->role == ROLE_CHOICE ||
	       (flow->candidate_only && !map_get(&choices->known, key_of(site, flow->function)));
}

void ifunc_choices_free(struct ifunc_choices *choices)
{
	map_free(&choices->known);
}
