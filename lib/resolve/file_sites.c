#include "resolve/file_sites.h"

#include "base/ranges.h"
#include "resolve/resolve.h"
#include "resolve/semaphores.h"

/* Takes over the spec, and appends the site to its file's list and to `added`. */
static bool add_site(struct registry *registry, struct file *file, struct probe *probe,
		     struct site_spec *spec, struct site_list *added)
{
	struct site *site = malloc(sizeof(*site));

	if (!site || !vec_reserve(&file->sites, 1) || !vec_push(added, site)) {
		free(site);
		return false;
	}
	*site = (struct site){
		.id = registry->next_site_id++, .probe = probe, .file = file, .spec = *spec};
	*spec = (struct site_spec){0};
	file->sites.items[file->sites.count++] = site;
	return true;
}

/* Called after all of a probe's sites are added, so that refusing a loop finds its entries. */
static void refuse_unusable(struct registry *registry, const struct site_list *sites)
{
	vec_each(each, sites) {
		struct site *site = *each;

		if (site->spec.refusal)
			registry_refuse(registry, site, site->spec.refusal);
		else if (site->probe->raise_only && !site->spec.semaphore)
			registry_refuse(registry, site, "it has no semaphore to raise");
	}
}

static int compare_sites(const void *a, const void *b)
{
	const struct site *left = *(struct site *const *)a;
	const struct site *right = *(struct site *const *)b;

	if (left->spec.link_address != right->spec.link_address)
		return COMPARE(left->spec.link_address, right->spec.link_address);

	int order = flow_compare(&left->spec.flow, &right->spec.flow);

	return order ? order : COMPARE(left->id, right->id);
}

/* Sorting by address first spares most of the comparisons, each of which misses the cache. */
static void sort_sites(struct site_list *sites)
{
	AUTO_VEC VEC(struct {
		uint64_t link_address;
		struct site *site;
	}) keys = {0};

	if (!vec_reserve(&keys, sites->count)) {
		vec_sort(sites, compare_sites);
		return;
	}
	for (; keys.count < sites->count; keys.count++) {
		keys.items[keys.count].site = sites->items[keys.count];
		keys.items[keys.count].link_address = sites->items[keys.count]->spec.link_address;
	}
	ranges_sort(&keys);
	for (size_t first = 0, end = 0; first < keys.count; first = end) {
		for (; end < keys.count &&
		       keys.items[end].link_address == keys.items[first].link_address;
		     end++)
			sites->items[end] = keys.items[end].site;
		qsort(sites->items + first, end - first, sizeof(struct site *), compare_sites);
	}
}

static struct probe *next_probe_for(const struct registry *registry, const struct file *file)
{
	vec_each(probe, &registry->probes)
		if ((*probe)->id >= file->probes_resolved && (*probe)->state != PROBE_REMOVED)
			return *probe;
	return NULL;
}

bool registry_is_resolved(const struct registry *registry, const struct file *file)
{
	return !next_probe_for(registry, file);
}

/* A view of the sites that the probe has just added to the file. */
static struct site_list last_sites_of(const struct file *file, const struct probe *probe)
{
	size_t first = file->sites.count;

	while (first > 0 && file->sites.items[first - 1]->probe == probe)
		first--;
	return first == file->sites.count ? (struct site_list){0}
					  : (struct site_list){file->sites.items + first,
							       file->sites.count - first, 0};
}

int registry_resolve_next(struct registry *registry, struct file *file, struct site_list *added,
			  struct error *err)
{
	struct probe *probe = file->is_retired ? NULL : next_probe_for(registry, file);
	struct sites specs = {0};

	added->count = 0;
	if (!probe) {
		if (file->is_unsorted)
			sort_sites(&file->sites);
		file->is_unsorted = false;
		resolutions_free(&file->resolutions); /* their probes have been removed since */
		return 0;
	}

	int result = resolutions_take(&file->resolutions, probe->id, probe->spec, file->object,
				      &specs, err);

	vec_each(spec, &specs)
		if (result == 0 && !(probe->only_awkward && kernel_can_raise(file->object, spec)) &&
		    !add_site(registry, file, probe, spec, added))
			result = fail_memory(err);
	sites_free(&specs);
	file->is_unsorted |= added->count > 0;

	const struct resolution *resolution = resolutions_find(&file->resolutions, probe->id);

	if (result == 0 && resolution && resolution->taken)
		return 1;
	file->probes_resolved = probe->id + 1;

	struct site_list all = last_sites_of(file, probe);

	/* Some of a function's sites without the others would be paired wrongly. */
	for (size_t i = 0; result < 0 && i < all.count; i++)
		registry_refuse(registry, all.items[i], "out of memory");
	refuse_unusable(registry, &all);
	return result < 0 ? result : 1;
}

size_t sites_from(const struct site_list *sites, uint64_t link_address)
{
	size_t low = 0, high = sites->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (sites->items[middle]->spec.link_address < link_address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct site *find_site(const struct file *file, const struct probe *probe,
			      const struct site_spec *spec)
{
	for (size_t i = sites_from(&file->sites, spec->link_address); i < file->sites.count; i++) {
		struct site *site = file->sites.items[i];

		if (site->spec.link_address != spec->link_address)
			break;
		if (site->probe == probe && site->spec.flow.role == spec->flow.role &&
		    site->spec.flow.scope == spec->flow.scope)
			return site;
	}
	return NULL;
}

/* Moves the last site to its place in the order, and returns it. */
static struct site *sort_in_last(struct site_list *sites)
{
	struct site *last = sites->items[--sites->count];
	size_t at = sites_from(sites, last->spec.link_address);

	while (at < sites->count && compare_sites(&sites->items[at], &last) < 0)
		at++;
	memmove(&sites->items[at + 1], &sites->items[at],
		(sites->count++ - at) * sizeof(struct site *));
	return sites->items[at] = last;
}

int registry_resolve_caller(struct registry *registry, const struct site *departure,
			    struct file *caller, uint64_t return_address, struct site_list *out,
			    struct site_list *added, struct error *err)
{
	struct probe *probe = departure->probe;
	struct sites specs = {0};
	int result = probe_resolve_caller(probe->spec, departure->file->object, &departure->spec,
					  caller->object, return_address, &specs, err);

	for (size_t i = 0; result == 0 && i < specs.count; i++) {
		struct site *site = find_site(caller, probe, &specs.items[i]);

		if (!site && add_site(registry, caller, probe, &specs.items[i], added))
			site = sort_in_last(&caller->sites);
		if (!site || !vec_push(out, site))
			result = fail_memory(err);
	}
	sites_free(&specs);
	refuse_unusable(registry, added);
	return result;
}
