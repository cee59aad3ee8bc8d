#include "monitor/catalog.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/shortage.h"
#include "ipc/stack_plan.h"
#include "ir/payload.h"
#include "monitor/patch/tail_calls.h"
#include "resolve/semaphores.h"
#include "shm/layout.h"

static void registered_probe_free(struct probe *probe)
{
	probe_free(probe->spec);
	free(probe->refusal);
	free(probe);
}

int catalog_add_probe(struct catalog *catalog, const struct message *request, const char *text,
		      int directory_fd, struct error *err)
{
	struct probe *probe = calloc(1, sizeof(*probe));

	if (!probe)
		return fail_memory(err);
	*probe = (struct probe){.id = request->probe.id,
				.state = request->probe.state,
				.raise_only = request->probe.raise_only,
				.only_awkward = request->probe.only_awkward};

	int result = probe_parse(text, &probe->spec, err);

	if (result == 0)
		result = probe_bind_path(probe->spec, directory_fd >= 0 ? directory_fd : AT_FDCWD,
					 err);
	if (result == 0 && !vec_push(&catalog->probes, probe))
		result = fail_memory(err);
	if (result < 0)
		registered_probe_free(probe);
	return result;
}

struct probe *catalog_probe(const struct catalog *catalog, uint32_t id)
{
	vec_each(probe, &catalog->probes)
		if ((*probe)->id == id)
			return *probe;
	return NULL;
}

int catalog_check_probe(const struct catalog *catalog, const struct probe *probe, struct error *err)
{
	if (probe->was_armed)
		return 0;
	if (probe->refusal)
		return fail(err, ENOTSUP, "%s", probe->refusal);
	vec_each(file, &catalog->files)
		vec_each(site, &(*file)->sites)
			if ((*site)->probe == probe)
				return 0; /* it has only ever been disabled */
	if (catalog->has_unseen_command)
		return 0;
	probe_explain_no_match(probe->spec, &catalog->names, err);
	if (catalog->unread.code)
		return fail(err, ENOENT, "%s; not all files were searched: %s", err->text,
			    catalog->unread.text);
	return -ENOENT;
}

static void registered_site_free(struct site *site)
{
	site_free(&site->spec);
	free(site);
}

static void file_free(struct file *file)
{
	vec_each(site, &file->sites)
		registered_site_free(*site);
	vec_free(&file->sites);
	decoded_file_free(&file->decoded);
	object_close(file->object);
	free(file);
}

/* One with sites is kept, so that they keep their ids when it is mapped again. */
static bool file_is_spent(const struct file *file)
{
	return file->users == 0 && file->sites.count == 0;
}

void catalog_purge(struct catalog *catalog)
{
	for (size_t i = catalog->files.count; i-- > 0;) {
		struct file *file = catalog->files.items[i];
		size_t kept = 0;

		vec_each(site, &file->sites) {
			if ((*site)->probe->state == PROBE_REMOVED)
				registered_site_free(*site);
			else
				file->sites.items[kept++] = *site;
		}
		file->sites.count = kept;
		if (file_is_spent(file)) {
			vec_remove_unordered(&catalog->files, i);
			file_free(file);
		}
	}
	for (size_t i = catalog->probes.count; i-- > 0;) {
		struct probe *probe = catalog->probes.items[i];

		if (probe->state == PROBE_REMOVED) {
			vec_remove_value(&catalog->probes, probe);
			registered_probe_free(probe);
		}
	}
}

/* The name counts too, since probes select files by it. */
static bool is_same_file(const struct file *file, const struct stat *identity, const char *path)
{
	const struct stat *known = &file->identity;

	return file->object && known->st_dev == identity->st_dev &&
	       known->st_ino == identity->st_ino && known->st_size == identity->st_size &&
	       known->st_mtim.tv_sec == identity->st_mtim.tv_sec &&
	       known->st_mtim.tv_nsec == identity->st_mtim.tv_nsec &&
	       strcmp(object_path(file->object), path) == 0;
}

int catalog_use_file(struct catalog *catalog, struct object *object, struct file **out,
		     struct error *err)
{
	struct stat identity = {0};

	fstat(object_fd(object), &identity);
	vec_each(known, &catalog->files) {
		if (is_same_file(*known, &identity, object_path(object))) {
			object_close(object);
			(*known)->users++;
			*out = *known;
			return 0;
		}
	}

	struct file *file = calloc(1, sizeof(*file));

	if (!file || !vec_push(&catalog->files, file)) {
		free(file);
		object_close(object);
		return fail_memory(err);
	}
	*file = (struct file){.object = object,
			      .identity = identity,
			      .users = 1,
			      .decoded = {.object = object, .decoder = catalog->decoder}};
	known_names_add(&catalog->names, object, NULL); /* only suggestions depend on it */
	*out = file;
	return 0;
}

void catalog_release_file(struct catalog *catalog, struct file *file)
{
	struct stat now;

	file->users--;
	if (file_is_spent(file)) {
		vec_remove_value(&catalog->files, file);
		file_free(file);
	} else if (!file->users && fstat(object_fd(file->object), &now) == 0 && !now.st_nlink) {
		/* It has no name to come back by, and a provider makes a new one at each load. */
		decoded_file_free(&file->decoded);
		file->decoded = (struct decoded_file){0};
		object_close(take_pointer(file->object));
	}
}

void catalog_report(struct catalog *catalog, struct site *site, enum sdtrace_mechanism mechanism,
		    const char *reason)
{
	struct probe *probe = site->probe;
	uint64_t hash = reason ? hash_bytes(0, reason, strlen(reason)) : 0;
	struct message message = {.type = MESSAGE_SITE_STATE,
				  .site = {site->id, probe->id, mechanism}};

	if (mechanism != SDTRACE_SITE_REFUSED)
		probe->was_armed = true;
	else if (!probe->refusal && asprintf(&probe->refusal, "no site of %s can be armed: %s",
					     site->spec.name, reason) < 0)
		probe->refusal = NULL;
	if (mechanism != site->mechanism || hash != site->reason_hash)
		channel_send_text(catalog->channel, message, reason, -1);
	site->mechanism = mechanism;
	site->reason_hash = hash;
}

static bool refuse_if_unusable(const struct catalog *catalog, struct site *site)
{
	char **refusal = &site->spec.refusal;
	size_t needed = site->record_size + RECORD_SIZE;

	if (*refusal)
		return true;
	if (site->probe->raise_only)
		return site->spec.semaphore || (*refusal = strdup("it has no semaphore to raise"));
	if (needed <= catalog->settings->ring_size)
		return true;
	if (asprintf(refusal,
		     "a hit can take %zu bytes, more than a ring holds; use a larger buffer or a "
		     "smaller %s size",
		     needed, site->spec.plan.stack.size ? "stack or string" : "string") < 0)
		*refusal = NULL;
	return *refusal;
}

/* Nesting has to see a return that the filter rejects, or its call would hold the later ones. */
static const struct filter *filter_at(const struct catalog *catalog, const struct probe *probe,
				      const struct site_spec *site)
{
	if (catalog->settings->nesting && site->kind == SDTRACE_KIND_RETURN)
		return NULL;
	return site_own_filter(site, probe_filter(probe->spec));
}

/* Takes over the site. */
static bool bind(struct catalog *catalog, struct file *file, struct probe *probe,
		 struct site_spec *spec)
{
	AUTO_VEC struct bytes encoded = {0};
	struct site *site = malloc(sizeof(*site));

	if (!site)
		return false;
	if (!probe->raise_only)
		stack_plan_add(catalog->settings, catalog->usual_stack_size, spec);
	*site = (struct site){
		.id = RECORD_FIRST_SITE + catalog->site_count,
		.probe = probe,
		.spec = *spec,
		.filter = filter_at(catalog, probe, spec),
		.record_size =
			RECORD_SIZE + payload_max_size(&spec->plan, catalog->settings->string_size),
	};
	*spec = (struct site_spec){0};
	if (!refuse_if_unusable(catalog, site) ||
	    !site_encode(&encoded, object_path(file->object), &site->spec) ||
	    !vec_push(&file->sites, site)) {
		registered_site_free(site);
		return false;
	}
	catalog->site_count++;
	channel_send(catalog->channel,
		     (struct message){.type = MESSAGE_SITE, .site = {site->id, probe->id, 0}},
		     encoded.items, encoded.count, -1);
	if (site->spec.refusal)
		catalog_report(catalog, site, SDTRACE_SITE_REFUSED, site->spec.refusal);
	return true;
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

int catalog_resolve(struct catalog *catalog, struct file *file, struct error *err)
{
	size_t before = file->sites.count;
	int first_failure = 0;

	vec_each(probe, &catalog->probes) {
		struct sites sites = {0};

		if ((*probe)->id < file->probes_resolved || (*probe)->state == PROBE_REMOVED)
			continue;
		file->probes_resolved = (*probe)->id + 1;

		int result = probe_resolve((*probe)->spec, file->object, &sites, err);

		if (result == 0 &&
		    !tail_calls_add_fields(&sites, (*probe)->id, catalog->settings->nesting))
			result = fail_memory(err);
		for (size_t i = 0; result == 0 && i < sites.count; i++)
			if (!((*probe)->only_awkward &&
			      kernel_can_raise(file->object, &sites.items[i])) &&
			    !bind(catalog, file, *probe, &sites.items[i]))
				result = fail_memory(err);
		sites_free(&sites);
		if (first_failure == 0)
			first_failure = result;
	}
	if (file->sites.count != before)
		vec_sort(&file->sites, compare_sites);
	return first_failure;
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

int catalog_resolve_caller(struct catalog *catalog, const struct file *origin,
			   const struct site *departure, struct file *caller,
			   uint64_t return_address, struct site_list *out, struct error *err)
{
	struct probe *probe = departure->probe;
	struct sites sites = {0};
	int result = probe_resolve_caller(probe->spec, origin->object, &departure->spec,
					  caller->object, return_address, &sites, err);

	for (size_t i = 0; result == 0 && i < sites.count; i++) {
		struct site *site = find_site(caller, probe, &sites.items[i]);

		if (!site && bind(catalog, caller, probe, &sites.items[i]))
			site = sort_in_last(&caller->sites);
		if (!site || !vec_push(out, site))
			result = fail_memory(err);
	}
	sites_free(&sites);
	return result;
}

void catalog_free(struct catalog *catalog)
{
	vec_each(file, &catalog->files)
		file_free(*file);
	vec_each(probe, &catalog->probes)
		registered_probe_free(*probe);
	vec_free(&catalog->files);
	vec_free(&catalog->probes);
	known_names_free(&catalog->names);
	debug_dirs_free(&catalog->debug_dirs);
	decoder_free(catalog->decoder);
}
