#include "backend/name_check.h"

#include "dwarf/lines.h"
#include "elf/debug_file.h"
#include "elf/functions.h"
#include "proc/load_bias.h"
#include "proc/mapped_file.h"
#include "proc/maps.h"
#include "proc/status.h"
#include "resolve/resolve.h"
#include "resolve/unknown_names.h"

struct survey {
	const struct probe_spec *probe;
	struct object_cache *cache;
	struct name_tally tally;
	VEC(struct sites) found; /* in each file; the tally points into them */
	struct map files;	 /* those that have been searched */
	bool is_partial;	 /* something could not be searched, and may have the name */
};

static bool has_every_name(const struct survey *survey)
{
	return survey->tally.has_sites &&
	       name_tally_check(&survey->tally, survey->probe, NULL) == 0;
}

/* A shell may have a function of the same name as the program that it is about to run. */
static bool may_be_bystander(const struct probe_spec *probe, struct object *object)
{
	return probe_names_any_code(probe) && object_is_stripped(object) &&
	       !object_has_debug_info(object);
}

static void search_file(struct survey *survey, pid_t tid, const struct mapping *mapping)
{
	uint64_t key = hash_mix(hash_mix(0, mapping->device), mapping->inode);
	struct sites sites = {0};
	struct object *object;

	if (map_get(&survey->files, key) || cancel_is_requested(survey->cache->cancel))
		return;

	int result = map_put(&survey->files, key, survey) && vec_reserve(&survey->found, 1)
			     ? mapping_open(tid, mapping, &object, NULL)
			     : -ENOMEM;

	survey->is_partial |= result < 0 && result != -ENOEXEC;
	if (result < 0)
		return;
	object = object_cache_share(survey->cache, object);
	survey->is_partial |= probe_resolve(survey->probe, object, &sites, NULL) < 0;
	if (sites.count && !may_be_bystander(survey->probe, object))
		vec_each(site, &sites)
			name_tally_add(&survey->tally, survey->probe, name_witness_of(site));
	survey->found.items[survey->found.count++] = sites;
}

static void search_process(struct survey *survey, pid_t pid)
{
	pid_t tid = process_live_thread(pid);
	struct maps maps = {0};
	int result = maps_read(&maps, tid, NULL);

	survey->is_partial |= result < 0 && result != -ESRCH;
	vec_each(mapping, &maps.mappings)
		if (mapping->inode && mapping_leads_to_code(&maps, mapping) &&
		    !has_every_name(survey))
			search_file(survey, tid, mapping);
	maps_free(&maps);
}

static void search_process_tree(struct survey *survey, pid_t root, bool with_descendants)
{
	AUTO_VEC struct pids queue = {0};
	AUTO_VEC struct pids children = {0};

	survey->is_partial |= !vec_push(&queue, root);
	for (size_t i = 0; i < queue.count && !has_every_name(survey); i++) {
		search_process(survey, queue.items[i]);
		if (with_descendants && process_children(queue.items[i], &children, NULL) == 0)
			vec_each(child, &children)
				survey->is_partial |= !vec_push(&queue, *child);
	}
}

/* Returns 1 if every name is found, and 0 if there is no telling yet. */
static int check(struct session *session, const struct probe_spec *probe, struct error *err)
{
	struct survey survey = {.probe = probe, .cache = &session->searched_files};

	if (!probe_has_open_names(probe))
		return 1;
	vec_each(target, &session->targets)
		search_process_tree(&survey, target->pid, target->descendants);
	vec_each(command, &session->commands)
		search_process_tree(&survey, *command, false);
	vec_each(target, &session->state.target_list.targets)
		search_process_tree(&survey, (*target)->pid, session->settings.follow);

	int result = has_every_name(&survey) ? 1
		     : survey.is_partial     ? 0
					     : name_tally_check(&survey.tally, probe, err);

	vec_each(sites, &survey.found)
		sites_free(sites);
	vec_free(&survey.found);
	map_free(&survey.files);
	return result;
}

int name_check_probe(struct session *session, const struct probe_spec *probe, struct error *err)
{
	int result = check(session, probe, err);

	return MIN(result, 0);
}

static int check_all(struct session *session, bool may_wait, struct error *err)
{
	session->names_await_libraries = false;
	vec_each(probe, &session->state.probes) {
		struct error why;

		if ((*probe)->state == PROBE_REMOVED)
			continue;

		int result = check(session, (*probe)->parsed, &why);

		if (cancel_is_requested(&session->cancel))
			return cancel_check(&session->cancel, err);
		if (result > 0)
			probe_close_names((*probe)->parsed);
		if (result < 0 && !may_wait)
			return fail(err, why.code, "%s", why.text);
		session->names_await_libraries |= result <= 0 && may_wait;
	}
	return 0;
}

int name_check_begin(struct session *session, struct error *err)
{
	return check_all(session, session->commands.count > 0, err);
}

int name_check_finish(struct session *session, struct error *err)
{
	return session->names_await_libraries ? check_all(session, false, err) : 0;
}
