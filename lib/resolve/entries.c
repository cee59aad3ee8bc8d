#include "resolve/entries.h"

#include "analysis/function_exits.h"
#include "lang/scopes.h"

static struct site_spec *add_site(struct code_search *search, const struct subject *subject,
				  uint32_t group, uint64_t link_address, enum flow_role role)
{
	struct site_spec *site =
		site_add(search, site_name_for(search, subject->name), link_address);

	if (site)
		site->flow = (struct flow){.role = role,
					   .group = group,
					   .is_subject = true,
					   .resolver = subject->resolver,
					   .candidate_only = subject->resolver};
	return site;
}

/*
 * Only a split-off part has a `group`. The jump to it from its own function is no new call, just as
 * a loop's jump is not.
 */
static int add_entry(struct code_search *search, const struct subject *subject, uint32_t group)
{
	const struct binary_function *function =
		functions_get(&search->functions, subject->start, subject->size);
	struct site_spec *site =
		function ? add_site(search, subject, group, function->entry,
				    function->loops || group ? ROLE_ENTRY_OR_LOOP : ROLE_ENTRY)
			 : NULL;

	if (!site)
		return fail_memory(search->err);

	int result = plan_shared(search, group ? plan_at_part : plan_at_entry, subject->start,
				 &site->plan);

	if (result < 0)
		return result;
	if (!site_add_frame(site, function, flow_frame_at_entry()))
		return fail_memory(search->err);
	vec_each(exit, &function->exits) {
		if (exit->kind != EXIT_LOOP)
			continue;
		site = add_site(search, subject, group, exit->link_address, ROLE_LOOP);
		if (!site || !plan_share(&site->plan, &search->plans) ||
		    !site_add_exit(site, function, exit))
			return fail_memory(search->err);
	}
	return 0;
}

int resolve_entries(struct code_search *search)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < search->subjects.count; i++) {
		map_prefetch(&search->functions.all, vec_ahead(&search->subjects, i)->start);
		result = add_entry(search, &search->subjects.items[i], 0);
	}
	return result;
}

int resolve_part_entry(struct code_search *search, const struct subject *part, uint32_t group)
{
	return add_entry(search, part, group);
}
