#include "monitor/patch/outcomes.h"

/* A kernel backend may have a uprobe of its own on the loader's hook, and sees new files itself. */
static bool only_runs_to_loader(const struct monitor *monitor)
{
	return monitor->mode.assisting && monitor->registry.probes.count == 0;
}

/* The refusal holds in this address space alone, until its next rebuild. */
static void refuse_site(struct outcomes *outcomes, struct site *site, const char *reason)
{
	struct address_space *space = outcomes->list->space;
	struct announcer *announcer = &space->monitor->announcer;
	size_t position = 0;

	if (site->mechanism == SDTRACE_SITE_JUMP || site->mechanism == SDTRACE_SITE_BREAKPOINT)
		host_warn_of_gap(
			&space->monitor->host, address_space_pid(space),
			"a site that was armed is now refused, so its hits are not seen: %s",
			reason);
	announcer_report(announcer, site, SDTRACE_SITE_REFUSED, reason);
	for (struct site *entry;
	     (entry = announcer_refuse_next_entry(announcer, site, &position));) {
		if (map_get(&space->limits.refused_entries, entry->id))
			continue;
		outcomes->has_refused_entry = true;
		outcomes->list->out_of_memory |=
			!map_put(&space->limits.refused_entries, entry->id, entry);
	}
}

static void accept_site(struct outcomes *outcomes, struct site *site,
			enum sdtrace_mechanism mechanism, const char *reason)
{
	struct address_space *space = outcomes->list->space;

	patch_points_want_semaphore(outcomes->list, site);
	if (site->spec.flow.role != ROLE_ENTRY_OR_LOOP) {
		announcer_report(&space->monitor->announcer, site, mechanism, reason);
		return;
	}

	struct planned_entry entry = {site, mechanism, reason ? strdup(reason) : NULL};

	if ((reason && !entry.reason) || !vec_push(&outcomes->entries, entry)) {
		free(entry.reason);
		outcomes->list->out_of_memory = true;
	}
}

void outcomes_finish(struct outcomes *outcomes)
{
	struct address_space *space = outcomes->list->space;

	vec_each(entry, &outcomes->entries) {
		if (!map_get(&space->limits.refused_entries, entry->site->id))
			announcer_report(&space->monitor->announcer, entry->site, entry->mechanism,
					 entry->reason);
	}
	outcomes_free(outcomes);
}

void outcomes_add(struct outcomes *outcomes, const struct patch_point *point,
		  enum sdtrace_mechanism mechanism, const char *reason)
{
	struct address_space *space = outcomes->list->space;

	for (uint32_t i = 0; i < point->site_count; i++) {
		if (mechanism == SDTRACE_SITE_REFUSED)
			refuse_site(outcomes, point_sites(outcomes->list, point)[i], reason);
		else
			accept_site(outcomes, point_sites(outcomes->list, point)[i], mechanism,
				    reason);
	}
	if (mechanism != SDTRACE_SITE_REFUSED)
		outcomes->list->out_of_memory |= !vec_push(&space->armed.points, *point);
	else if (point->is_loader_hook && !only_runs_to_loader(space->monitor))
		host_warn_of_gap(
			&space->monitor->host, address_space_pid(space),
			"the dynamic loader cannot be watched, so files that it loads later are "
			"not traced: %s",
			reason);
}

void outcomes_free(struct outcomes *outcomes)
{
	vec_each(entry, &outcomes->entries)
		free(entry->reason);
	vec_free(&outcomes->entries);
}
