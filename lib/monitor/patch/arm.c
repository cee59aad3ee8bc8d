/*
 * The monitor can be killed between any two steps here, so their order matters: code is written
 * before anything leads to it, and is only overwritten once nothing does.
 */
#include "monitor/patch/arm.h"

#include <assert.h>

#include "monitor/patch/arena_alloc.h"
#include "monitor/patch/arena_sync.h"
#include "monitor/patch/code_reader.h"
#include "monitor/patch/planner.h"
#include "monitor/patch/position.h"
#include "monitor/patch/return_table.h"
#include "monitor/ptrace/inject.h"
#include "monitor/ring/ring_setup.h"

/* Patches this near to a new site are planned again with it, so that they can share a jump. */
#define NEIGHBOURHOOD 16
#define FEW_TRAMPOLINES 64

static bool is_movable(const struct thread *thread)
{
	return thread->state == THREAD_PARKED || thread->state == THREAD_VFORKING;
}

/* Other tracers count in a semaphore too, so it is only ever stepped, and never past its ends. */
static bool step_semaphore(const struct address_space *space, uint64_t address, bool up)
{
	uint16_t count;

	if (!address_space_read(space, address, &count, sizeof(count)) ||
	    count == (up ? UINT16_MAX : 0))
		return false;
	count = (uint16_t)(up ? count + 1 : count - 1);
	return address_space_write(space, address, &count, sizeof(count));
}

/* If another tracer has since put its breakpoint on ours, that byte is its to restore. */
static void undo_poke(const struct address_space *space, const struct poke *poke)
{
	size_t skip = patch_sizes()->breakpoint;
	uint8_t now[PATCH_MAX];

	if (!address_space_read(space, poke->address, now, poke->size))
		return;
	if (memcmp(now, poke->code, poke->size) == 0)
		address_space_write(space, poke->address, poke->original, poke->size);
	else if (poke->size > skip && memcmp(now + skip, poke->code + skip, poke->size - skip) == 0)
		address_space_write(space, poke->address + skip, poke->original + skip,
				    poke->size - skip);
}

static void undo_patch(const struct address_space *space, const struct patch *patch)
{
	for (size_t i = patch_poke_count(patch); i-- > 0;)
		undo_poke(space, &patch->pokes[i]);
}

void arm_restore(const struct address_space *space, struct code_range range)
{
	vec_each(patch, &space->armed.patches)
		if (code_range_has(&range, patch->start))
			undo_patch(space, patch);
}

/*
 * A thread that has taken a hop goes back, since the jump that it is at is about to be padding
 * again.
 */
static void leave_hops(struct address_space *space)
{
	vec_each(thread, &space->threads) {
		if (is_movable(*thread) && space->armed.hop_index.count) {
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

		if (!is_movable(thread) || !space->arena.chunks.count || position_is_pinned(thread))
			continue;
		position_unwind_for_change(thread);
		if (!code_ranges_find(ranges, registers_pc(&thread->registers)))
			position_place_after_change(thread);
		thread_flush_registers(thread);
	}
}

static void take_out(struct address_space *space)
{
	struct armed *armed = &space->armed;
	struct code_range all = {0, UINT64_MAX};

	vec_each(semaphore, &armed->semaphores)
		step_semaphore(space, *semaphore, false);
	leave_hops(space);
	arm_restore(space, all);
	unwind_threads(space, &(struct code_ranges){&all, 1, 1});
	arena_clear(space);
	armed_free(armed);
	vec_each(module, &space->modules)
		module->armed = false;
}

/*
 * Finds the ranges around each new site, and over every patch that reaches in there. They come out
 * sorted and disjoint.
 */
static bool find_ranges_to_redo(const struct address_space *space, struct code_ranges *out)
{
	size_t kept = 0;

	vec_each(site, &space->armed.returns.new_sites) {
		const struct module *module = address_space_module(space, *site);
		const struct patch *first = armed_patch(&space->armed, *site - NEIGHBOURHOOD);
		const struct patch *last = armed_patch(&space->armed, *site + NEIGHBOURHOOD - 1);

		if (module && module->armed &&
		    !vec_push(out, (struct code_range){first ? first->start : *site - NEIGHBOURHOOD,
						       last ? last->end : *site + NEIGHBOURHOOD}))
			return false;
	}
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

/*
 * Does what take_out() does for some ranges only, at a cost that does not grow with the number of
 * patches. Their trampolines stay, since a signal frame in old relocated code may still lead to
 * them.
 */
static bool take_out_of(struct address_space *space, const struct code_ranges *ranges)
{
	struct armed *armed = &space->armed;
	size_t position;

	leave_hops(space);
	vec_each(range, ranges)
		for (uint64_t at = range->start; at < range->end; at++)
			if (map_get_index(&armed->patch_index, at, &position))
				undo_patch(space, &armed->patches.items[position]);
	unwind_threads(space, ranges);
	vec_each(range, ranges)
		for (uint64_t at = range->start; at < range->end; at++)
			if (!armed_remove_at(armed, at))
				return false;
	return true;
}

static bool has_any(const struct module *module, const struct code_ranges *ranges)
{
	vec_each(range, ranges)
		if (range->start < module->extent.end && module->extent.start < range->end)
			return true;
	return false;
}

/* The new trampolines are nearly always the last of all, since chunks fill one after the other. */
static void sort_trampolines(struct armed *armed, size_t first)
{
	static_assert(offsetof(struct trampoline, address) == 0, "it is the key");
	struct trampoline *trampolines = armed->trampolines.items;

	if (armed->trampolines.count - first > FEW_TRAMPOLINES) {
		vec_sort(&armed->trampolines, compare_u64);
		return;
	}
	for (size_t i = first; i < armed->trampolines.count; i++) {
		struct trampoline moving = trampolines[i];
		size_t at = i;

		while (at > 0 && trampolines[at - 1].address > moving.address)
			at--;
		memmove(&trampolines[at + 1], &trampolines[at], (i - at) * sizeof(moving));
		trampolines[at] = moving;
	}
}

static void place_threads(struct address_space *space, bool frames)
{
	vec_each(thread, &space->threads) {
		if (!is_movable(*thread))
			continue;
		position_place_after_change(*thread);
		thread_flush_registers(*thread);
		if (frames)
			position_place_frames(*thread);
	}
}

static void write_patch(struct address_space *space, const struct patch *patch)
{
	for (size_t i = 0; i < patch_poke_count(patch); i++) {
		const struct poke *poke = &patch->pokes[i];

		if (address_space_write(space, poke->address, poke->code, poke->size))
			continue;

		int code = errno;

		if (!address_space_is_dying(space))
			host_warn_of_gap(
				&space->monitor->host, address_space_pid(space),
				"the process's code cannot be written (%s), so hits are missed",
				strerror(code));
	}
}

static void raise_semaphores(struct address_space *space, size_t first)
{
	struct armed *armed = &space->armed;
	size_t kept = first;

	for (size_t i = first; i < armed->semaphores.count; i++)
		if (step_semaphore(space, armed->semaphores.items[i], true))
			armed->semaphores.items[kept++] = armed->semaphores.items[i];
	armed->semaphores.count = kept;
}

static bool has_new_module(const struct address_space *space)
{
	vec_each(module, &space->modules)
		if (!module->armed)
			return true;
	return false;
}

void arm(struct address_space *space, bool rebuild)
{
	struct armed *armed = &space->armed;
	struct injection injection = {.space = space};
	bool may_have_run = false, plan_stands = true;
	struct error err;

	if (!CHECK(&space->monitor->failure, space->state == SPACE_STOPPED))
		return;
	/*
	 * A child that cannot have rings of its own has to trade its inherited jumps for
	 * breakpoints.
	 */
	if (armed->trampolines.count && !rings_exist(&space->rings)) {
		rings_share(space, &injection);
		rebuild |= space->limits.no_jumps[0] != 0;
	}
	if (rebuild)
		map_free(&space->limits.refused_entries);
	if (rebuild || (armed->has_stale_code && has_new_module(space))) {
		injection_end(&injection);
		take_out(space);
	}

	AUTO_VEC struct code_ranges to_redo = {0};

	if (armed->returns.new_sites.count) {
		injection_end(&injection);
		if (!find_ranges_to_redo(space, &to_redo) || !take_out_of(space, &to_redo)) {
			monitor_out_of_memory(space->monitor);
			return;
		}
	}

	size_t first_patch = armed->patches.count, first_point = armed->points.count;
	size_t first_trampoline = armed->trampolines.count,
	       first_semaphore = armed->semaphores.count;

	struct code_reader reader = {0};

	space->code_reader = &reader;
	vec_each(module, &space->modules) {
		size_t patches = armed->patches.count;

		if (!module->armed && module->file)
			plan_stands &= planner_plan_module(space, module, NULL, &injection);
		else if (module->file && has_any(module, &to_redo))
			plan_stands &= planner_plan_module(space, module, &to_redo, &injection);
		may_have_run |= !module->fresh && armed->patches.count > patches;
		module->armed = true;
	}
	space->code_reader = NULL;
	vec_each(module, &space->modules)
		module->fresh &= !plan_stands;
	return_table_reserve(space, &injection, NULL, false);
	arena_need_runtime(space, &injection);
	injection_end(&injection);
	sort_trampolines(armed, first_trampoline);
	if (armed->sites.count && rings_publish(space, &err) < 0)
		address_space_warn_of(space, &err, "its hits are missed");

	bool indexed = armed_index_from(armed, first_patch, first_point);

	if (!indexed)
		monitor_out_of_memory(space->monitor);
	if (!indexed || !arena_write(space) || !plan_stands) {
		armed->semaphores.count = first_semaphore;
		take_out(space);
		/* The refused entry is left out from now on, so this recursion ends. */
		if (indexed && !plan_stands)
			arm(space, false);
		return;
	}
	place_threads(space, may_have_run && space->arena.chunks.count);
	return_table_publish(space);
	for (size_t i = first_patch; i < armed->patches.count; i++)
		write_patch(space, &armed->patches.items[i]);
	raise_semaphores(space, first_semaphore);
}

void disarm(struct address_space *space)
{
	struct injection injection = {.space = space};

	take_out(space);
	arena_release(space);
	rings_unshare(space, &injection);
	injection_end(&injection);
}
