#include "monitor/catalog.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/shortage.h"
#include "ipc/stack_plan.h"
#include "ir/payload.h"
#include "monitor/tail_calls.h"
#include "resolve/semaphores.h"
#include "shm/layout.h"

static void watch_free(struct probe *watch)
{
	probe_free(watch->probe);
	free(watch->refusal);
	free(watch);
}

int catalog_add_watch(struct catalog *catalog, const struct message *request, const char *text,
		      int directory_fd, struct error *err)
{
	struct probe *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return fail_memory(err);
	*watch = (struct probe){.id = request->probe.id,
				.state = request->probe.state,
				.raise_only = request->probe.raise_only,
				.only_awkward = request->probe.only_awkward};

	int result = probe_parse(text, &watch->probe, err);

	if (result == 0)
		result = probe_bind_path(watch->probe, directory_fd >= 0 ? directory_fd : AT_FDCWD,
					 err);
	if (result == 0 && !vec_push(&catalog->watches, watch))
		result = fail_memory(err);
	if (result < 0)
		watch_free(watch);
	return result;
}

struct probe *catalog_watch(const struct catalog *catalog, uint32_t id)
{
	vec_each(watch, &catalog->watches)
		if ((*watch)->id == id)
			return *watch;
	return NULL;
}

int catalog_check_watch(const struct catalog *catalog, const struct probe *watch, struct error *err)
{
	if (watch->was_armed)
		return 0;
	if (watch->refusal)
		return fail(err, ENOTSUP, "%s", watch->refusal);
	vec_each(file, &catalog->files)
		vec_each(binding, &(*file)->bindings)
			if ((*binding)->watch == watch)
				return 0; /* it has only ever been disabled */
	if (catalog->has_unseen_command)
		return 0;
	probe_explain_no_match(watch->probe, &catalog->names, err);
	if (catalog->unread.code)
		return fail(err, ENOENT, "%s; not all files were searched: %s", err->text,
			    catalog->unread.text);
	return -ENOENT;
}

static void binding_free(struct site *binding)
{
	site_free(&binding->site);
	free(binding);
}

static void file_free(struct file *file)
{
	vec_each(binding, &file->bindings)
		binding_free(*binding);
	vec_free(&file->bindings);
	decoded_file_free(&file->decoded);
	object_close(file->object);
	free(file);
}

/* One with sites is kept, so that they keep their ids when it is mapped again. */
static bool file_is_spent(const struct file *file)
{
	return file->users == 0 && file->bindings.count == 0;
}

void catalog_purge(struct catalog *catalog)
{
	for (size_t i = catalog->files.count; i-- > 0;) {
		struct file *file = catalog->files.items[i];
		size_t kept = 0;

		vec_each(binding, &file->bindings) {
			if ((*binding)->watch->state == PROBE_REMOVED)
				binding_free(*binding);
			else
				file->bindings.items[kept++] = *binding;
		}
		file->bindings.count = kept;
		if (file_is_spent(file)) {
			vec_remove_unordered(&catalog->files, i);
			file_free(file);
		}
	}
	for (size_t i = catalog->watches.count; i-- > 0;) {
		struct probe *watch = catalog->watches.items[i];

		if (watch->state == PROBE_REMOVED) {
			vec_remove_value(&catalog->watches, watch);
			watch_free(watch);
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

void catalog_report(struct catalog *catalog, struct site *binding, enum sdtrace_mechanism mechanism,
		    const char *reason)
{
	struct probe *watch = binding->watch;
	uint64_t hash = reason ? hash_bytes(0, reason, strlen(reason)) : 0;
	struct message message = {.type = MESSAGE_SITE_STATE,
				  .site = {binding->id, watch->id, mechanism}};

	if (mechanism != SDTRACE_SITE_REFUSED)
		watch->was_armed = true;
	else if (!watch->refusal && asprintf(&watch->refusal, "no site of %s can be armed: %s",
					     binding->site.name, reason) < 0)
		watch->refusal = NULL;
	if (mechanism != binding->mechanism || hash != binding->reason_hash)
		channel_send_text(catalog->channel, message, reason, -1);
	binding->mechanism = mechanism;
	binding->reason_hash = hash;
}

static bool refuse_if_unusable(const struct catalog *catalog, struct site *binding)
{
	char **refusal = &binding->site.refusal;
	size_t needed = binding->record_size + RECORD_SIZE;

	if (*refusal)
		return true;
	if (binding->watch->raise_only)
		return binding->site.semaphore ||
		       (*refusal = strdup("it has no semaphore to raise"));
	if (needed <= catalog->settings->ring_size)
		return true;
	if (asprintf(refusal,
		     "a hit can take %zu bytes, more than a ring holds; use a larger buffer or a "
		     "smaller %s size",
		     needed, binding->site.plan.stack.size ? "stack or string" : "string") < 0)
		*refusal = NULL;
	return *refusal;
}

/* Nesting has to see a return that the filter rejects, or its call would hold the later ones. */
static const struct filter *filter_at(const struct catalog *catalog, const struct probe *watch,
				      const struct site_spec *site)
{
	if (catalog->settings->nesting && site->kind == SDTRACE_KIND_RETURN)
		return NULL;
	return site_own_filter(site, probe_filter(watch->probe));
}

/* Takes over the site. */
static bool bind(struct catalog *catalog, struct file *file, struct probe *watch,
		 struct site_spec *site)
{
	AUTO_VEC struct bytes encoded = {0};
	struct site *binding = malloc(sizeof(*binding));

	if (!binding)
		return false;
	if (!watch->raise_only)
		stack_plan_add(catalog->settings, catalog->usual_stack_size, site);
	*binding = (struct site){
		.id = RECORD_FIRST_SITE + catalog->site_count,
		.watch = watch,
		.site = *site,
		.filter = filter_at(catalog, watch, site),
		.record_size =
			RECORD_SIZE + payload_max_size(&site->plan, catalog->settings->string_size),
	};
	*site = (struct site_spec){0};
	if (!refuse_if_unusable(catalog, binding) ||
	    !site_encode(&encoded, object_path(file->object), &binding->site) ||
	    !vec_push(&file->bindings, binding)) {
		binding_free(binding);
		return false;
	}
	catalog->site_count++;
	channel_send(catalog->channel,
		     (struct message){.type = MESSAGE_SITE, .site = {binding->id, watch->id, 0}},
		     encoded.items, encoded.count, -1);
	if (binding->site.refusal)
		catalog_report(catalog, binding, SDTRACE_SITE_REFUSED, binding->site.refusal);
	return true;
}

static int compare_bindings(const void *a, const void *b)
{
	const struct site *left = *(struct site *const *)a;
	const struct site *right = *(struct site *const *)b;

	if (left->site.link_address != right->site.link_address)
		return COMPARE(left->site.link_address, right->site.link_address);

	int order = flow_compare(&left->site.flow, &right->site.flow);

	return order ? order : COMPARE(left->id, right->id);
}

int catalog_resolve(struct catalog *catalog, struct file *file, struct error *err)
{
	size_t before = file->bindings.count;
	int first_failure = 0;

	vec_each(watch, &catalog->watches) {
		struct sites sites = {0};

		if ((*watch)->id < file->watches_resolved || (*watch)->state == PROBE_REMOVED)
			continue;
		file->watches_resolved = (*watch)->id + 1;

		int result = probe_resolve((*watch)->probe, file->object, &sites, err);

		if (result == 0 &&
		    !tail_calls_add_fields(&sites, (*watch)->id, catalog->settings->nesting))
			result = fail_memory(err);
		for (size_t i = 0; result == 0 && i < sites.count; i++)
			if (!((*watch)->only_awkward &&
			      kernel_can_raise(file->object, &sites.items[i])) &&
			    !bind(catalog, file, *watch, &sites.items[i]))
				result = fail_memory(err);
		sites_free(&sites);
		if (first_failure == 0)
			first_failure = result;
	}
	if (file->bindings.count != before)
		vec_sort(&file->bindings, compare_bindings);
	return first_failure;
}

size_t bindings_from(const struct site_list *bindings, uint64_t link_address)
{
	size_t low = 0, high = bindings->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (bindings->items[middle]->site.link_address < link_address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct site *find_binding(const struct file *file, const struct probe *watch,
				 const struct site_spec *site)
{
	for (size_t i = bindings_from(&file->bindings, site->link_address);
	     i < file->bindings.count; i++) {
		struct site *binding = file->bindings.items[i];

		if (binding->site.link_address != site->link_address)
			break;
		if (binding->watch == watch && binding->site.flow.role == site->flow.role &&
		    binding->site.flow.scope == site->flow.scope)
			return binding;
	}
	return NULL;
}

/* Moves the last binding to its place in the order, and returns it. */
static struct site *sort_in_last(struct site_list *bindings)
{
	struct site *last = bindings->items[--bindings->count];
	size_t at = bindings_from(bindings, last->site.link_address);

	while (at < bindings->count && compare_bindings(&bindings->items[at], &last) < 0)
		at++;
	memmove(&bindings->items[at + 1], &bindings->items[at],
		(bindings->count++ - at) * sizeof(struct site *));
	return bindings->items[at] = last;
}

int catalog_resolve_caller(struct catalog *catalog, const struct file *origin,
			   const struct site *departure, struct file *caller,
			   uint64_t return_address, struct site_list *out, struct error *err)
{
	struct probe *watch = departure->watch;
	struct sites sites = {0};
	int result = probe_resolve_caller(watch->probe, origin->object, &departure->site,
					  caller->object, return_address, &sites, err);

	for (size_t i = 0; result == 0 && i < sites.count; i++) {
		struct site *binding = find_binding(caller, watch, &sites.items[i]);

		if (!binding && bind(catalog, caller, watch, &sites.items[i]))
			binding = sort_in_last(&caller->bindings);
		if (!binding || !vec_push(out, binding))
			result = fail_memory(err);
	}
	sites_free(&sites);
	return result;
}

void catalog_free(struct catalog *catalog)
{
	vec_each(file, &catalog->files)
		file_free(*file);
	vec_each(watch, &catalog->watches)
		watch_free(*watch);
	vec_free(&catalog->files);
	vec_free(&catalog->watches);
	known_names_free(&catalog->names);
	debug_dirs_free(&catalog->debug_dirs);
	decoder_free(catalog->decoder);
}
