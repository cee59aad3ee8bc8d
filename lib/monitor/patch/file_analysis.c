#include "monitor/patch/file_analysis.h"

#include "analysis/patch_region.h"
#include "dwarf/close.h"
#include "elf/go.h"
#include "elf/open.h"
#include "elf/resident.h"
#include "monitor/patch/decode_ahead.h"
#include "monitor/patch/syscall_hooks.h"
#include "resolve/markers.h"
#include "resolve/resolve.h"

/* Finding the system calls in a file of this size takes about a millisecond. */
#define SMALL_FILE ((off_t)4 << 20)

struct analysis {
	struct file *file; /* the worker does not touch it */
	struct decoded_file decoded;
	struct resolutions resolutions;
	bool for_jumps;
	bool out_of_memory;
};

/* ---- In the worker ---- */

void decode_around(struct decoded_file *decoded, uint64_t link_address, bool for_jump)
{
	decoded_file_trim(decoded);
	if (for_jump)
		decoded_file_prepare(decoded, link_address);
	decoded_file_is_read(decoded, link_address, patch_sizes()->jump);
}

/* The planner searches the whole file once for a cramped site, and once if it is of Go. False if
 * memory ran out. */
static bool search_ahead(struct decoded_file *decoded, uint64_t site)
{
	struct patch_region_rules rules = {.sites = &site, .site_count = 1};
	struct patch_region region;

	if (object_is_go(decoded->object) && !decoded->go_stack.searched) {
		go_stack_room(&decoded->go_stack, decoded->object, decoded->decoder, site);
		go_runtime_find(&decoded->go_runtime, decoded->object, decoded->decoder);
	}
	return patch_sizes()->jump_fits_all || decoded->branch_targets.has_far_branches ||
	       !patch_region_find(decoded, &rules, site, &region) ||
	       !decoded->branch_targets.bits ||
	       branch_targets_find_far(&decoded->branch_targets, decoded->object);
}

static void resolve_all(struct analysis *analysis)
{
	struct object *object = analysis->decoded.object;
	struct matched_code matched = {0};
	struct decode_ahead *ahead = NULL;

	vec_each(each, &analysis->resolutions) {
		if (!ahead && analysis->for_jumps && !each->raise_only &&
		    matched_code_find_ahead(&matched, each->spec, object))
			ahead = decode_ahead_begin(&analysis->decoded, &matched);
		each->result =
			probe_resolve_next(each->spec, object, &matched, &each->specs, &each->err);
	}
	matched_code_free(&matched);
	object_release_pages(object);
	decode_ahead_end(ahead);
}

static void analyse(void *job)
{
	struct analysis *analysis = job;
	struct decoded_file *decoded = &analysis->decoded;

	resolve_all(analysis);
	vec_each(each, &analysis->resolutions) {
		vec_each(spec, &each->specs) {
			each->any_departs |= spec->flow.can_be_followed;
			if (spec->refusal || each->raise_only)
				continue;
			object_move_on(decoded->object);
			decode_around(decoded, spec->link_address, analysis->for_jumps);
			if (analysis->for_jumps)
				analysis->out_of_memory |=
					!search_ahead(decoded, spec->link_address);
		}
	}
	analysis->out_of_memory |= !syscall_hooks_search(decoded);
	object_release_pages(decoded->object);
}

/* ---- In the event loop ---- */

static bool is_under_way(const struct monitor *monitor, const struct file *file)
{
	for (size_t i = 0; i < MOST_WORKERS; i++) {
		const struct analysis *analysis = monitor->workers.each[i].job;

		if (analysis && analysis->file == file)
			return true;
	}
	return false;
}

static bool is_to_resolve(const struct file *file, const struct probe *probe)
{
	return !file->is_retired && probe->id >= file->probes_resolved &&
	       probe->state != PROBE_REMOVED && !resolutions_find(&file->resolutions, probe->id) &&
	       probe_matches_file(probe->spec, file->object);
}

static bool has_slow_work(const struct monitor *monitor, const struct file *file)
{
	vec_each(probe, &monitor->registry.probes)
		if (is_to_resolve(file, *probe))
			return true;
	return !file->decoded.calls.searched && file->identity.st_size > SMALL_FILE;
}

/* The patches of running targets point at the file's system calls, so those stay with it. */
static void lend(struct analysis *analysis, struct object *second, struct decoder *decoder)
{
	struct file *file = analysis->file;

	analysis->decoded = file->decoded;
	file->decoded = (struct decoded_file){
		.object = second, .decoder = file->decoded.decoder, .calls = file->decoded.calls};
	file->object = second;
	analysis->decoded.decoder = decoder;
	analysis->decoded.calls =
		(struct syscall_sites){.searched = analysis->decoded.calls.searched};
}

static void give_back(struct analysis *analysis)
{
	struct file *file = analysis->file;
	struct decoded_file second = file->decoded;

	file->decoded = analysis->decoded;
	file->object = file->decoded.object;
	file->decoded.decoder = second.decoder;
	if (second.calls.searched)
		SWAP(file->decoded.calls, second.calls);
	decoded_file_free(&second);
	object_close(second.object);
	decoder_free(analysis->decoded.decoder);
}

static bool list_probes(const struct monitor *monitor, struct analysis *analysis)
{
	vec_each(probe, &monitor->registry.probes)
		if (is_to_resolve(analysis->file, *probe) &&
		    !vec_push(&analysis->resolutions,
			      (struct resolution){.probe_id = (*probe)->id,
						  .spec = (*probe)->spec,
						  .raise_only = (*probe)->raise_only}))
			return false;
	return true;
}

static bool start(struct monitor *monitor, struct file *file)
{
	struct analysis *analysis = calloc(1, sizeof(*analysis));
	struct object *second = analysis ? object_open_again(file->object) : NULL;
	struct decoder *decoder = NULL;

	if (!second || decoder_new(&decoder, NULL) < 0) {
		object_close(second);
		free(analysis);
		return false;
	}
	analysis->file = file;
	analysis->for_jumps = monitor->mode.jump_backend && monitor->mode.jumps;
	lend(analysis, second, decoder);
	if (list_probes(monitor, analysis) && workers_start(&monitor->workers, analyse, analysis)) {
		file->users++;
		debug_log(&monitor->log, "a worker takes %s", object_path(second));
		return true;
	}
	give_back(analysis);
	vec_free(&analysis->resolutions);
	free(analysis);
	return false;
}

bool file_analysis_is_done(struct monitor *monitor, struct file *file)
{
	if (is_under_way(monitor, file))
		return false;
	/* Beside a kernel backend, the host expects the sites with the reply to a new probe. */
	if (monitor->mode.assisting || !has_slow_work(monitor, file))
		return true;
	return monitor->workers.busy_count < MOST_WORKERS && !start(monitor, file);
}

void file_analysis_collect(struct monitor *monitor)
{
	for (struct analysis *analysis; (analysis = workers_take_done(&monitor->workers));) {
		struct file *file = analysis->file;

		give_back(analysis);
		debug_log(&monitor->log, "a worker is done with %s", object_path(file->object));
		if (vec_copy(&file->resolutions, &analysis->resolutions))
			analysis->resolutions.count = 0;
		if (analysis->out_of_memory || analysis->resolutions.count)
			monitor_out_of_memory(monitor);
		resolutions_free(&analysis->resolutions);
		free(analysis);
		registry_release_file(&monitor->registry, file);
	}
}

bool file_analysis_wait(struct monitor *monitor, const struct file *file)
{
	while (is_under_way(monitor, file)) {
		if (!workers_wait(&monitor->workers))
			return false;
		file_analysis_collect(monitor);
		monitor_wake_at(monitor, monotonic_ns()); /* others may have waited for those */
	}
	return true;
}
