#include "ir/site_spec.h"

#include "base/shared.h"
#include "base/text.h"
#include "base/vec.h"

bool site_add_own_field(struct site_spec *site, struct fetch fetch)
{
	bool ok = plan_add_own_field(&site->plan, &fetch);

	site->flow.own_fields += ok;
	return ok;
}

bool site_add_note(struct site_spec *site, char *note)
{
	AUTO_FREE char *old = take_pointer(site->note);

	site->note = old && note ? format_new("%s; %s", old, note) : take_pointer(note);
	free(note);
	return site->note;
}

void site_free(struct site_spec *site)
{
	shared_drop(site->name);
	shared_drop(site->function);
	free(site->flow.parts);
	free(site->refusal);
	free(site->note);
	plan_free(&site->plan);
	*site = (struct site_spec){0};
}

static size_t count_fields(const struct sites *sites)
{
	return sites->settled_fields +
	       (sites->count ? plan_program(&sites->items[sites->count - 1].plan)->counts.fields
			     : 0);
}

bool sites_are_too_many(const struct sites *sites)
{
	return sites->overflowed || sites->count > SITES_MAX ||
	       count_fields(sites) > SITES_MAX_FIELDS;
}

bool sites_push(struct sites *sites, struct site_spec site)
{
	size_t fields = count_fields(sites);

	sites->overflowed = sites_are_too_many(sites);
	if (sites->overflowed || !vec_push(sites, site))
		return false;
	sites->settled_fields = fields;
	return true;
}

void sites_free(struct sites *sites)
{
	vec_each(site, sites)
		site_free(site);
	free(sites->items);
	*sites = (struct sites){0};
}
