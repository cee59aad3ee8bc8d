#include "monitor/patch/take_out.h"

#include "monitor/patch/arena_sync.h"
#include "monitor/patch/code_writer.h"
#include "monitor/patch/position.h"
#include "monitor/patch/return_table.h"
#include "monitor/patch/semaphores.h"
#include "monitor/patch/ties.h"
#include "monitor/signal/rescue.h"

/* Patches this near to a new site are planned again with it, so that they can share a jump. */
#define NEIGHBOURHOOD 16

/* If another tracer has since put its breakpoint on ours, that byte is its to restore. */
static void undo_poke(struct code_writer *writer, const struct poke *poke)
{
	size_t skip = code_writer_finds(writer, poke->address, poke->code, poke->size)
			      ? 0
			      : patch_sizes()->breakpoint;

	if (!skip || (poke->size > skip && code_writer_finds(writer, poke->address + skip,
							     poke->code + skip, poke->size - skip)))
		code_writer_put(writer, poke->address + skip, poke->original + skip,
				poke->size - skip);
}

static void undo_patch(struct code_writer *writer, const struct patch *patch)
{
	for (size_t i = patch_poke_count(patch); i-- > 0;)
		undo_poke(writer, &patch->pokes[i]);
}

void take_out_range(const struct address_space *space, struct code_range range)
{
	struct code_writer writer = {.space = space};

	for (int stage = ties_stage_count(&space->armed); stage-- > 0;) {
		vec_each(patch, &space->armed.patches)
			if (patch->stage == stage && code_range_has(&range, patch->start))
				undo_patch(&writer, patch);
		code_writer_flush(&writer);
	}
}

/*
 * A thread that has taken a hop goes back, since the jump that it is at is about to be padding
 * again.
 */
static void leave_hops(struct address_space *space)
{
	vec_each(thread, &space->threads) {
		if (thread_is_movable(*thread) && space->armed.hop_index.count) {
			unwind_to_original_pc(*thread, &(*thread)->hit_recorded);
			position_place(*thread, (*thread)->hit_recorded);
			thread_flush_registers(*thread);
		}
	}
}

/* Takes the threads out of our code for these ranges, where the program's code is restored. */
static void unwind_threads(struct address_space *space, const struct code_ranges *ranges)
{
	vec_each(each, &space->threads) {
		struct thread *thread = *each;

		if (!thread_is_movable(thread) || !space->arena.chunks.count ||
		    position_is_pinned(thread))
			continue;
		position_unwind_for_change(thread);
		if (!code_ranges_find(ranges, registers_pc(&thread->registers)))
			position_place_after_change(thread);
		thread_flush_registers(thread);
	}
}

void take_out_patches(struct address_space *space)
{
	struct code_range all = {0, UINT64_MAX};

	semaphores_lower(space);
	rescue_disarm(space);
	leave_hops(space);
	take_out_range(space, all);
	unwind_threads(space, &(struct code_ranges){&all, 1, 1});
}

void take_out_all(struct address_space *space)
{
	take_out_patches(space);
	arena_clear(space);
	armed_free(&space->armed);
	vec_each(module, &space->modules)
		module->armed = false;
}

/* Finds the ranges around each address, over every patch that reaches in there, and their ties. */
static bool find_ranges(struct address_space *space, const uint64_t *addresses, size_t count,
			struct code_ranges *out)
{
	size_t kept = 0;

	for (const uint64_t *site = addresses; site < addresses + count; site++) {
		const struct module *module = address_space_module(space, *site);
		const struct patch *first = armed_patch(&space->armed, *site - NEIGHBOURHOOD);
		const struct patch *last = armed_patch(&space->armed, *site + NEIGHBOURHOOD - 1);

		if (module && module->armed &&
		    !vec_push(out, (struct code_range){first ? first->start : *site - NEIGHBOURHOOD,
						       last ? last->end : *site + NEIGHBOURHOOD}))
			return false;
	}
	if (!ties_undo_in(&space->armed, out))
		return false;
	vec_sort(out, compare_u64);
	vec_each(range, out) {
		if (kept && range->start <= out->items[kept - 1].end)
			out->items[kept - 1].end = MAX(out->items[kept - 1].end, range->end);
		else
			out->items[kept++] = *range;
	}
	out->count = kept;
	return true;
}

static void undo_stage_in(const struct address_space *space, const struct code_ranges *ranges,
			  int stage)
{
	struct code_writer writer = {.space = space};
	const struct armed *armed = &space->armed;
	size_t position;

	vec_each(range, ranges)
		for (uint64_t at = range->start; at < range->end; at++)
			if (map_get_index(&armed->patch_index, at, &position) &&
			    armed->patches.items[position].stage == stage)
				undo_patch(&writer, &armed->patches.items[position]);
	code_writer_flush(&writer);
}

/* The trampolines stay, since a signal frame in old relocated code may still lead to them. */
bool take_out_around(struct address_space *space, const uint64_t *addresses, size_t count,
		     struct code_ranges *ranges)
{
	struct armed *armed = &space->armed;

	if (!armed_own(armed) || !find_ranges(space, addresses, count, ranges))
		return false;
	leave_hops(space);
	for (int stage = ties_stage_count(armed); stage-- > 0;)
		undo_stage_in(space, ranges, stage);
	unwind_threads(space, ranges);
	vec_each(range, ranges)
		for (uint64_t at = range->start; at < range->end; at++)
			if (!armed_remove_at(armed, at))
				return false;
	return true;
}

static bool has_patch_in(const struct armed *armed, const struct code_range *extent)
{
	vec_each(patch, &armed->patches)
		if (code_range_has(extent, patch->start))
			return true;
	return false;
}

void take_out_unmapped(struct address_space *space, const struct code_range *extent)
{
	struct armed *armed = &space->armed;

	return_table_forget(space, extent);
	vec_keep(semaphore, &armed->semaphores, !code_range_has(extent, *semaphore));
	vec_keep(barrier, &space->limits.barriers, !code_range_has(extent, *barrier));
	if (!has_patch_in(armed, extent))
		return;
	if (!armed_own(armed)) {
		monitor_out_of_memory(space->monitor);
		return;
	}
	vec_keep(patch, &armed->patches, !code_range_has(extent, patch->start));
	vec_keep(point, &armed->points, !code_range_has(extent, point->address));
	armed->has_stale_code = true;
	if (!armed_index(armed))
		monitor_out_of_memory(space->monitor);
}
