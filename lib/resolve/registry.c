#include "resolve/registry.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/text.h"
#include "dwarf/close.h"
#include "resolve/file_path.h"
#include "resolve/suggest.h"

/* Idle files may take one in this many of the descriptors, up to a fixed number. */
#define IDLE_SHARE 8
#define MOST_IDLE 64

/* ---- Probes ---- */

static void drop_probe(struct probe *probe)
{
	probe_free(probe->spec);
	free(probe->past.refusal);
	free(probe);
}

int registry_add_probe(struct registry *registry, const struct probe *model, const char *text,
		       int directory_fd, struct error *err)
{
	struct probe *probe = malloc(sizeof(*probe));

	if (!probe)
		return fail_memory(err);
	*probe = *model;
	probe->spec = NULL;

	int result = probe_parse(text, &probe->spec, err);

	if (result == 0 && probe->symbols_only)
		probe_restrict_to_symbols(probe->spec);
	if (result == 0 && probe->state != PROBE_REMOVED)
		result = probe_bind_path(probe->spec, directory_fd >= 0 ? directory_fd : AT_FDCWD,
					 err);
	if (result == 0 && !vec_push(&registry->probes, probe))
		result = fail_memory(err);
	if (result < 0)
		drop_probe(probe);
	return result;
}

struct probe *registry_probe(const struct registry *registry, uint32_t id)
{
	vec_each(probe, &registry->probes)
		if ((*probe)->id == id)
			return *probe;
	return NULL;
}

#define REFUSAL "no site of %s can be armed: %s"

static bool has_served(const struct site *site)
{
	return site->was_armed && !site->is_refused;
}

int registry_check_probe(const struct registry *registry, const struct probe *probe,
			 struct error *err)
{
	const struct site *refused = NULL;
	bool has_sites = probe->past.had_sites;

	if (probe->past.has_served)
		return 0;
	vec_each(file, &registry->files) {
		vec_each(each, &(*file)->sites) {
			const struct site *site = *each;

			if (site->probe != probe)
				continue;
			if (has_served(site))
				return 0;
			has_sites = true;
			if (site->mechanism == SDTRACE_SITE_REFUSED &&
			    (!refused || site->id < refused->id))
				refused = site;
		}
	}
	if (refused)
		return fail(err, ENOTSUP, REFUSAL, refused->spec.name, refused->reason);
	if (probe->past.refusal)
		return fail(err, ENOTSUP, "%s", probe->past.refusal);
	/* Sites that were neither armed nor refused belong to a probe that was never enabled. */
	if (has_sites || registry->has_unseen_command)
		return 0;
	probe_explain_no_match(probe->spec, &registry->names, err);
	if (registry->names.has_forgotten)
		error_set(err, ENOENT, "%s; only the latest files were searched for similar names",
			  err->text);
	if (registry->unread.code)
		return fail(err, ENOENT, "%s; not all files were searched: %s", err->text,
			    registry->unread.text);
	return -ENOENT;
}

/* ---- Files ---- */

static void drop_site(struct site *site)
{
	site_free(&site->spec);
	free(site->span_rule);
	free(site);
}

void file_retire(struct file *file)
{
	file->is_retired = true;
}

static void close_contents(struct file *file)
{
	resolutions_free(&file->resolutions);
	decoded_file_free(&file->decoded);
	file->decoded = (struct decoded_file){0};
	object_close(take_pointer(file->object));
}

void file_close(struct file *file)
{
	file_retire(file);
	close_contents(file);
}

static void drop_file(struct file *file)
{
	vec_each(site, &file->sites)
		drop_site(*site);
	vec_free(&file->sites);
	file_close(file);
	free(file);
}

/* Unless the registry goes by inode, the path counts too, since probes select files by it. */
static uint64_t key_of(const struct registry *registry, const struct stat *identity,
		       const char *path)
{
	uint64_t key = hash_mix(hash_mix(0, identity->st_dev), identity->st_ino);

	return registry->by_inode ? key : hash_bytes(key, path, strlen(path));
}

static bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/*
 * A file that nothing maps can be overwritten, or lose its inode to another. Size and mtime may
 * then be the same again, but the ctime cannot be set.
 */
static bool is_same_file(const struct registry *registry, const struct file *file,
			 const struct stat *identity)
{
	const struct stat *known = &file->identity;

	if (file->is_retired || known->st_dev != identity->st_dev ||
	    known->st_ino != identity->st_ino)
		return false;
	return registry->by_inode ||
	       (known->st_size == identity->st_size &&
		is_same_time(known->st_mtim, identity->st_mtim) &&
		(file->users || is_same_time(known->st_ctim, identity->st_ctim)));
}

static bool is_deleted(const struct file *file)
{
	struct stat now;

	return file->object && fstat(object_fd(file->object), &now) == 0 && !now.st_nlink;
}

/* Keeps what registry_check_probe() needs to know of a site that goes. */
static void remember_site(const struct site *site)
{
	struct probe_past *past = &site->probe->past;

	past->had_sites = true;
	past->has_served |= has_served(site);
	if (site->mechanism == SDTRACE_SITE_REFUSED && !past->refusal)
		past->refusal = format_new(REFUSAL, site->spec.name, site->reason);
}

/* Closes a file without users. It is freed too, unless it has sites and may come back. */
static void put_away(struct registry *registry, struct file *file)
{
	bool may_come_back = !file->is_retired && !is_deleted(file);

	vec_remove_value(&registry->idle, file);
	if (file->object && registry->on_close)
		registry->on_close(registry, file);
	known_names_release(&registry->names, take_pointer(file->known));
	close_contents(file);
	if (may_come_back && file->sites.count)
		return;
	if (map_get(&registry->by_key, file->key) == file)
		map_remove(&registry->by_key, file->key);
	vec_remove_value(&registry->files, file);
	vec_each(site, &file->sites)
		remember_site(*site);
	drop_file(file);
}

/* A kernel backend remembers by itself which files it has searched, and runs in the host. */
static size_t idle_capacity(const struct registry *registry)
{
	struct rlimit limit;

	if (registry->by_inode || getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return 0;
	return MIN(limit.rlim_cur / IDLE_SHARE, MOST_IDLE);
}

/* This is done for each new file, so a program that is only run again pays nothing for it. */
static void put_away_deleted(struct registry *registry)
{
	for (size_t i = registry->idle.count; i-- > 0;)
		if (is_deleted(registry->idle.items[i]))
			put_away(registry, registry->idle.items[i]);
}

struct file *registry_find_file(struct registry *registry, const struct stat *identity,
				const char *path)
{
	struct file *file = map_get(&registry->by_key, key_of(registry, identity, path));

	if (!file || !file->object || !is_same_file(registry, file, identity))
		return NULL;
	if (file->users++ == 0)
		vec_remove_value(&registry->idle, file);
	return file;
}

/* The closed file with that identity, or else a new one. NULL if memory ran out. */
static struct file *obtain_file(struct registry *registry, const struct stat *identity,
				uint64_t key)
{
	struct file *file = map_get(&registry->by_key, key);

	if (file && is_same_file(registry, file, identity))
		return file;
	if (file)
		file_retire(file);
	if (file && !file->users)
		put_away(registry, file);
	file = vec_reserve(&registry->files, 1) ? malloc(sizeof(*file)) : NULL;
	if (!file || !map_put(&registry->by_key, key, file)) {
		free(file);
		return NULL;
	}
	*file = (struct file){.key = key, .identity = *identity};
	return registry->files.items[registry->files.count++] = file;
}

int registry_use_file(struct registry *registry, struct object *object, struct file **out,
		      struct error *err)
{
	const char *path = object_path(object);
	struct stat identity;

	if (fstat(object_fd(object), &identity) < 0) {
		int result = fail_errno(err, "cannot identify %s", path);

		object_close(object);
		return result;
	}

	struct file *file = registry_find_file(registry, &identity, path);

	if (file) {
		object_close(object);
		*out = file;
		return 0;
	}
	put_away_deleted(registry);
	file = obtain_file(registry, &identity, key_of(registry, &identity, path));
	if (!file) {
		object_close(object);
		return fail_memory(err);
	}
	file->object = object;
	file->users = 1;
	file->decoded = (struct decoded_file){.object = object, .decoder = registry->decoder};
	file->known = known_names_hold(&registry->names, object);
	*out = file;
	return 0;
}

void registry_release_file(struct registry *registry, struct file *file)
{
	struct stat now;

	if (--file->users)
		return;
	if (resolutions_are_in_part(&file->resolutions))
		file_retire(file); /* it would lose the rest of them if it were closed */
	/* A deleted file cannot be opened again, and a provider makes one at each load. */
	if (file->is_retired || fstat(object_fd(file->object), &now) < 0 || !now.st_nlink ||
	    !vec_push(&registry->idle, file)) {
		put_away(registry, file);
		return;
	}
	file->identity.st_ctim = now.st_ctim;
	for (size_t most = idle_capacity(registry); registry->idle.count > most;)
		put_away(registry, registry->idle.items[0]);
}

void registry_purge(struct registry *registry)
{
	for (size_t i = registry->files.count; i-- > 0;) {
		struct file *file = registry->files.items[i];
		size_t kept = 0;

		vec_each(site, &file->sites) {
			if ((*site)->probe->state == PROBE_REMOVED)
				drop_site(*site);
			else
				file->sites.items[kept++] = *site;
		}
		file->sites.count = kept;
		if (!file->object && !file->users)
			put_away(registry, file);
	}
	for (size_t i = registry->probes.count; i-- > 0;) {
		struct probe *probe = registry->probes.items[i];

		if (probe->state == PROBE_REMOVED) {
			vec_remove_value(&registry->probes, probe);
			drop_probe(probe);
		}
	}
}

/* ---- Mechanisms and refusals ---- */

static void change(struct registry *registry, struct site *site, enum sdtrace_mechanism mechanism,
		   const char *reason)
{
	const char *kept = reason ? map_intern(&registry->reasons, reason) : NULL;

	if (reason && !kept)
		kept = "out of memory";
	if (mechanism == site->mechanism && kept == site->reason)
		return;
	site->mechanism = mechanism;
	site->reason = kept;
	site->was_armed |= mechanism != SDTRACE_SITE_REFUSED;
	if (site->has_changed)
		return;
	site->has_changed = true;
	*(registry->first_change ? &registry->last_change->next_change : &registry->first_change) =
		site;
	registry->last_change = site;
}

struct site *registry_take_change(struct registry *registry)
{
	struct site *site = registry->first_change;

	if (site) {
		registry->first_change = take_pointer(site->next_change);
		site->has_changed = false;
	}
	return site;
}

/* The reader takes a hit at `entry` for a call unless the record of `loop` comes just before it. */
static bool loops_back_to(const struct site *loop, const struct site *entry)
{
	const struct flow *from = &loop->spec.flow, *to = &entry->spec.flow;

	return to->role == ROLE_ENTRY_OR_LOOP && entry->probe == loop->probe &&
	       to->scope == from->scope && to->function == from->function;
}

struct site *registry_refuse_next_entry(struct registry *registry, const struct site *loop,
					size_t *position)
{
	const struct site_list *sites = &loop->file->sites;
	struct error why;

	while (loop->spec.flow.role == ROLE_LOOP && *position < sites->count) {
		struct site *entry = sites->items[(*position)++];

		if (entry->is_refused || !loops_back_to(loop, entry))
			continue;
		error_set(&why, ENOTSUP,
			  "a branch back to it cannot be probed, and would count as a call: %s",
			  loop->reason);
		change(registry, entry, SDTRACE_SITE_REFUSED, why.text);
		return entry;
	}
	return NULL;
}

void registry_set_mechanism(struct registry *registry, struct site *site,
			    enum sdtrace_mechanism mechanism, const char *reason)
{
	if (!site->is_refused)
		change(registry, site, mechanism, reason);
}

void registry_refuse(struct registry *registry, struct site *site, const char *reason)
{
	size_t position = 0;

	if (site->is_refused)
		return;
	change(registry, site, SDTRACE_SITE_REFUSED, reason);
	site->is_refused = true;
	for (struct site *entry; (entry = registry_refuse_next_entry(registry, site, &position));)
		entry->is_refused = true;
}

void registry_free(struct registry *registry)
{
	vec_each(file, &registry->files)
		drop_file(*file);
	vec_each(probe, &registry->probes)
		drop_probe(*probe);
	vec_free(&registry->files);
	vec_free(&registry->idle);
	map_free(&registry->by_key);
	vec_free(&registry->probes);
	map_free_values(&registry->reasons);
	known_names_free(&registry->names);
	decoder_free(registry->decoder);
}
