#include "consume/ifunc_results.h"

#include <inttypes.h>

/* File names are interned, so the pointer stands for the file. */
static uint64_t choice_key(const struct session_site *site, uint64_t link_address)
{
	return hash_mix(hash_mix(hash_mix(0, site->probe->id), (uintptr_t)site->public.file),
			link_address);
}

static bool is_candidate(const struct session_site *choice, uint64_t link_address)
{
	vec_each(site, &choice->probe->sites)
		if ((*site)->public.file == choice->public.file && (*site)->flow.is_subject &&
		    (*site)->flow.function == link_address)
			return true;
	return false;
}

bool ifunc_results_add(struct ifunc_results *choices, struct session_state *state,
		       const struct session_site *site, pid_t pid, uint64_t chosen, uint64_t pc)
{
	uint64_t link_address = chosen - (pc - site->public.link_address);

	/* Some resolvers only run for their effects, and choose nothing. */
	if (chosen && !map_get(&choices->seen, choice_key(site, link_address)) &&
	    !is_candidate(site, link_address))
		session_warn(state, pid,
			     "%s is not traced: it is an IFUNC that chose code at 0x%" PRIx64
			     ", which is not among its implementations in %s",
			     site->public.name, chosen, site->public.file);
	return map_put(&choices->seen, choice_key(site, site->flow.resolver), choices) &&
	       map_put(&choices->seen, choice_key(site, link_address), choices);
}

/*
 * A choice made before the attach is not seen here. The backend then arms only the chosen function,
 * so its hits count.
 */
bool ifunc_results_allow(const struct ifunc_results *choices, const struct session_site *site)
{
	return map_get(&choices->seen, choice_key(site, site->flow.function)) ||
	       !map_get(&choices->seen, choice_key(site, site->flow.resolver));
}

bool ifunc_results_copy(struct ifunc_results *to, const struct ifunc_results *from)
{
	for (size_t i = 0; i < from->seen.capacity; i++)
		if (from->seen.entries[i].value &&
		    !map_put(&to->seen, from->seen.entries[i].key, to))
			return false;
	return true;
}

void ifunc_results_free(struct ifunc_results *choices)
{
	map_free(&choices->seen);
}
