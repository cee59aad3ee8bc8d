/*
 * The monitor can be killed between any two steps here, so their order matters: code is written
 * before anything leads to it.
 */
#include "monitor/patch/arm.h"

#include "monitor/patch/arena_alloc.h"
#include "monitor/patch/arena_sync.h"
#include "monitor/patch/code_writer.h"
#include "monitor/patch/draft.h"
#include "monitor/patch/position.h"
#include "monitor/patch/resume_points.h"
#include "monitor/patch/return_table.h"
#include "monitor/patch/saved_values.h"
#include "monitor/patch/semaphores.h"
#include "monitor/patch/take_out.h"
#include "monitor/patch/ties.h"
#include "monitor/patch/tripwires.h"
#include "monitor/ring/ring_setup.h"
#include "monitor/signal/partial_io.h"
#include "monitor/signal/rescue.h"

/* Planning this many sites takes a few milliseconds, which others can wait. */
#define FEW_SITES 1000

/* Stopping more threads than this takes longer than planning a few sites does. */
#define FEW_THREADS 100

/* The positions in space->armed from which on a plan is not written yet. */
struct unwritten {
	size_t patch;
	size_t semaphore;
	bool may_have_run; /* some of it is for code that threads may be in */
};

/* ---- Putting a plan into force ---- */

static void place_threads(struct address_space *space, bool frames)
{
	vec_each(thread, &space->threads) {
		if (!thread_is_movable(*thread))
			continue;
		position_place_after_change(*thread);
		thread_flush_registers(*thread);
		if (frames)
			position_place_frames(*thread);
	}
}

/* Returns false if the code has changed since the patch was planned, other than into it. */
static bool write_patch(struct code_writer *writer, const struct patch *patch)
{
	const struct poke *end = patch->pokes + patch_poke_count(patch);

	for (const struct poke *poke = patch->pokes; poke < end; poke++)
		if (!code_writer_finds(writer, poke->address, poke->original, poke->size) &&
		    !code_writer_finds(writer, poke->address, poke->code, poke->size))
			return false;
	for (const struct poke *poke = patch->pokes; poke < end; poke++)
		code_writer_put(writer, poke->address, poke->code, poke->size);
	return true;
}

/*
 * A patch that no longer fits the code, or that would hide a resume point, is left to be planned
 * again. So are the later stages if it is tied, since they may need it.
 */
static void write_patches(struct address_space *space, size_t first)
{
	struct code_writer writer = {.space = space};
	struct armed *armed = &space->armed;
	bool lacks_support = false;

	for (int stage = 0; stage < ties_stage_count(armed); stage++) {
		for (size_t i = first; i < armed->patches.count; i++) {
			const struct patch *patch = &armed->patches.items[i];

			if (patch->stage != stage ||
			    (!(stage && lacks_support) && !resume_points_hidden_by(space, patch) &&
			     write_patch(&writer, patch)))
				continue;
			lacks_support |= patch->is_tied;
			if (!vec_push(&armed->returns.new_sites, patch->start))
				monitor_out_of_memory(space->monitor);
		}
		code_writer_flush(&writer);
		if (writer.failure)
			break;
	}
	if (writer.failure && !address_space_is_dying(space))
		host_warn_of_gap(&space->monitor->host, address_space_pid(space),
				 "the process's code cannot be written (%s), so hits are missed",
				 strerror(writer.failure));
}

static void abandon(struct address_space *space, const struct unwritten *from)
{
	space->armed.semaphores.count = from->semaphore;
	take_out_all(space);
}

/* Returns false if the arena cannot be written, and then nothing is armed. */
static bool put_into_force(struct address_space *space, const struct unwritten *from,
			   struct injection *injection)
{
	struct error err;

	return_table_reserve(space, injection, NULL, false);
	if (space->armed.patches.count)
		arena_need_runtime(space, injection, space->armed.patches.items[0].start);
	injection_end(injection);
	vec_each(module, &space->modules)
		module->fresh &= !module->armed;
	if (space->armed.sites.count && rings_publish(space, &err) < 0)
		address_space_warn_of(space, &err, "its hits are missed");
	if (!arena_write(space)) {
		abandon(space, from);
		return false;
	}
	if (from->may_have_run)
		resume_points_find(space, from->patch);
	place_threads(space, from->may_have_run && space->arena.chunks.count);
	return_table_publish(space);
	rescue_arm(space, from->patch);
	write_patches(space, from->patch);
	semaphores_raise(space, from->semaphore);
	return true;
}

/* ---- Few sites ---- */

static bool has_any(const struct module *module, const struct code_ranges *ranges)
{
	vec_each(range, ranges)
		if (range->start < module->extent.end && module->extent.start < range->end)
			return true;
	return false;
}

/* Plans the modules that are not armed, and these ranges of the others. False if that is void. */
static bool plan_at_once(struct address_space *space, const struct code_ranges *to_redo,
			 struct unwritten *from, struct injection *injection)
{
	struct code_reader reader = {0};
	bool stands = true;

	space->code_reader = &reader;
	vec_each(module, &space->modules) {
		size_t patches = space->armed.patches.count;

		if (!module->armed && module->file)
			stands &= planner_plan_module(space, module, NULL, injection);
		else if (module->file && has_any(module, to_redo))
			stands &= planner_plan_module(space, module, to_redo, injection);
		from->may_have_run |= !module->fresh && space->armed.patches.count > patches;
		module->armed = true;
	}
	space->code_reader = NULL;
	return stands;
}

/* Returns false if everything has been taken out, and has to be planned again. */
static bool arm_at_once(struct address_space *space)
{
	struct armed *armed = &space->armed;
	struct injection injection = {.space = space};
	AUTO_VEC struct code_ranges to_redo = {0};

	if (armed->returns.new_sites.count &&
	    !take_out_around(space, armed->returns.new_sites.items, armed->returns.new_sites.count,
			     &to_redo)) {
		monitor_out_of_memory(space->monitor);
		return true;
	}

	struct unwritten from = {armed->patches.count, armed->semaphores.count, false};
	size_t first_point = armed->points.count;
	bool stands = plan_at_once(space, &to_redo, &from, &injection);
	bool indexed = armed_index_from(armed, from.patch, first_point);

	armed_sort_trampolines(armed);
	if (indexed && stands) {
		put_into_force(space, &from, &injection);
		return true;
	}
	injection_end(&injection);
	abandon(space, &from);
	if (!indexed)
		monitor_out_of_memory(space->monitor);
	return !indexed;
}

/* Each further round knows of more resume points than the one before, so this ends. */
static bool arm_around_resume_points(struct address_space *space)
{
	const struct armed *armed = &space->armed;
	size_t known;
	bool stands;

	do {
		known = armed->resume_points.count;
		stands = arm_at_once(space);
	} while (stands && armed->resume_points.count > known);
	return stands;
}

/* ---- Many sites ---- */

static bool has_new_module(const struct address_space *space)
{
	vec_each(module, &space->modules)
		if (!module->armed)
			return true;
	return false;
}

/* Returns whether files or sites have come too late for the draft, and are still to be armed. */
static bool switch_to_draft(struct address_space *space)
{
	struct injection injection = {.space = space};
	struct return_addresses *returns = &space->armed.returns;
	AUTO_VEC __typeof__(returns->new_sites) late = returns->new_sites;
	struct unwritten from = {0};

	returns->new_sites = (__typeof__(late)){0};
	take_out_patches(space);
	draft_adopt(space);
	vec_each(module, &space->modules)
		from.may_have_run |= !module->fresh;
	if (!put_into_force(space, &from, &injection) || address_space_is_dying(space))
		return false;
	if (!vec_copy(&returns->new_sites, &late))
		monitor_out_of_memory(space->monitor);
	return returns->new_sites.count || has_new_module(space);
}

/* ---- Choosing between the two ---- */

static size_t sites_to_plan(const struct address_space *space, bool all)
{
	size_t count = 0;

	vec_each(module, &space->modules)
		if (module->file && (all || !module->armed))
			count += module->file->sites.count;
	return count;
}

/* A child that cannot have rings of its own has to trade its inherited jumps for breakpoints. */
static bool loses_its_jumps(struct address_space *space)
{
	struct injection injection = {.space = space};
	bool had_rings = rings_exist(&space->rings);

	if (!space->armed.trampolines.count)
		return false;
	rings_share(space, &injection);
	injection_end(&injection);
	return !had_rings && space->limits.no_jumps[0];
}

/*
 * A thread that has caused the work waits for all of it, and gains nothing from a draft. Nor does
 * a process whose rings are delayed, which a draft would have to make. What has come too late for
 * one draft does not get another, since more could come meanwhile.
 */
static bool takes_a_draft(const struct address_space *space, bool rebuild, bool is_late)
{
	if (sites_to_plan(space, rebuild) > FEW_SITES)
		return true;
	return !is_late && space->stop.work & (WORK_SURVEY | WORK_REBUILD) &&
	       !space->stop.holds_all && !address_space_holds_a_thread(space) &&
	       space->threads.count <= FEW_THREADS &&
	       (rings_exist(&space->rings) || !space->armed.trampolines.count);
}

/* Begins a draft, or else makes way for arm_at_once(). */
static void begin(struct address_space *space, bool rebuild, bool is_late)
{
	if (space->limits.refused_as_of != space->stop.rebuilds)
		map_free(&space->limits.refused_entries);
	space->limits.refused_as_of = space->stop.rebuilds;
	if (loses_its_jumps(space))
		rebuild = space->stop.holds_all = true;
	rebuild |= space->armed.has_stale_code && has_new_module(space);

	bool needs_draft = takes_a_draft(space, rebuild, is_late);

	/* While threads run, the old plan has to stay in force. */
	if (needs_draft ? space->stop.holds_all : rebuild)
		take_out_all(space);
	if (!needs_draft)
		return;
	space->rings.delay.is_allowed = false; /* a hit could not end the delay during a draft */
	draft_begin(space);
}

bool arm(struct address_space *space, bool rebuild)
{
	struct monitor *monitor = space->monitor;
	bool is_late = false;

	/* A void plan leaves an entry out from then on, or ends the jumps, so this loop ends. */
	while (CHECK(&monitor->failure, space->state == SPACE_STOPPED) &&
	       !monitor_has_failed(monitor)) {
		if (!space->draft)
			begin(space, rebuild, is_late);
		if (!space->draft) {
			if (arm_around_resume_points(space))
				break;
			space->stop.holds_all = true;
			continue;
		}

		struct injection injection = {.space = space};
		enum plan_progress progress = draft_advance(space, &injection);

		injection_end(&injection);
		if (progress == PLAN_PAUSED || progress == PLAN_NEEDS_THREAD)
			return false;
		if (progress == PLAN_DONE && !switch_to_draft(space))
			break;
		rebuild = progress == PLAN_VOID;
		is_late = true;
	}
	return true;
}

void disarm(struct address_space *space)
{
	struct injection injection = {.space = space};

	draft_discard(space);
	/* An attach that ends early may have cut a transfer short before it had a runtime. */
	vec_each(thread, &space->threads)
		if ((*thread)->is_held && (*thread)->state == THREAD_PARKED &&
		    partial_io_is_cut_short(*thread, 0))
			arena_need_runtime(space, &injection, registers_pc(&(*thread)->registers));
	injection_end(&injection);
	take_out_all(space);
	tripwires_wipe(space);
	arena_release(space);
	rings_unshare(space, &injection);
	saved_values_unmap(space, &injection);
	injection_end(&injection);
}
