/*
 * The monitor can be killed between any two steps here, so their order matters: code is written
 * before anything leads to it, and is only overwritten once nothing does.
 */
#include "monitor/arm.h"

#include "monitor/modules.h"
#include "monitor/patches.h"
#include "monitor/position.h"
#include "monitor/rings.h"

static bool is_movable(const struct thread *thread)
{
	return thread->state == THREAD_PARKED || thread->state == THREAD_VFORKING;
}

/* Others count in it too, so it is only ever stepped, and never past its ends. */
static bool step_semaphore(const struct space *space, uint64_t address, bool up)
{
	uint16_t count;

	if (!space_read(space, address, &count, sizeof(count)) || count == (up ? UINT16_MAX : 0))
		return false;
	count = (uint16_t)(up ? count + 1 : count - 1);
	return space_write(space, address, &count, sizeof(count));
}

/* If another tracer has since put its breakpoint on ours, that byte is its to restore. */
static void undo_poke(const struct space *space, const struct poke *poke)
{
	size_t skip = patch_sizes()->breakpoint;
	uint8_t now[PATCH_MAX];

	if (!space_read(space, poke->address, now, poke->size))
		return;
	if (memcmp(now, poke->code, poke->size) == 0)
		space_write(space, poke->address, poke->original, poke->size);
	else if (poke->size > skip && memcmp(now + skip, poke->code + skip, poke->size - skip) == 0)
		space_write(space, poke->address + skip, poke->original + skip, poke->size - skip);
}

void arm_restore(const struct space *space, struct code_range range)
{
	for (size_t i = space->armed.pokes.count; i-- > 0;)
		if (code_range_has(&range, space->armed.pokes.items[i].address))
			undo_poke(space, &space->armed.pokes.items[i]);
}

static void take_out(struct space *space)
{
	struct armed *armed = &space->armed;

	vec_each(semaphore, &armed->semaphores)
		step_semaphore(space, *semaphore, false);
	/* A thread in a hop goes back first, since its jump is about to be padding again. */
	vec_each(thread, &space->threads) {
		if (is_movable(*thread) && armed->hop_index.count) {
			position_surface(*thread, &(*thread)->passed);
			position_place(*thread, (*thread)->passed);
			thread_flush_registers(*thread);
		}
	}
	arm_restore(space, (struct code_range){0, UINT64_MAX});
	vec_each(thread, &space->threads) {
		if (is_movable(*thread) && space->arena.chunks.count &&
		    !position_is_pinned(*thread)) {
			position_surface_for_change(*thread);
			thread_flush_registers(*thread);
		}
	}
	arena_clear(space);
	armed_free(armed);
	vec_each(module, &space->modules)
		module->armed = false;
	space->has_stale_code = false;
}

static int compare_captures(const void *a, const void *b)
{
	return COMPARE(((const struct capture *)a)->address, ((const struct capture *)b)->address);
}

static void place_threads(struct space *space, bool frames)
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

static void write_pokes(struct space *space, size_t first)
{
	for (size_t i = first; i < space->armed.pokes.count; i++) {
		const struct poke *poke = &space->armed.pokes.items[i];

		if (!space_write(space, poke->address, poke->code, poke->size) && errno)
			monitor_warn_of_gap(
				space->monitor, space_pid(space),
				"the process's code cannot be written (%s), so hits are missed",
				strerror(errno));
	}
}

static void raise_semaphores(struct space *space, size_t first)
{
	struct armed *armed = &space->armed;
	size_t kept = first;

	for (size_t i = first; i < armed->semaphores.count; i++)
		if (step_semaphore(space, armed->semaphores.items[i], true))
			armed->semaphores.items[kept++] = armed->semaphores.items[i];
	armed->semaphores.count = kept;
}

static bool has_new_module(const struct space *space)
{
	vec_each(module, &space->modules)
		if (!module->armed)
			return true;
	return false;
}

void arm(struct space *space, bool rebuild)
{
	struct armed *armed = &space->armed;
	struct injection injection = {.space = space};
	bool may_have_run = false;
	struct error err;

	/* A child that cannot have rings of its own has to trade its inherited jumps for
	 * breakpoints. */
	if (armed->captures.count && !rings_exist(&space->rings)) {
		rings_share(space, &injection);
		rebuild |= space->no_jumps[0] != 0;
	}
	if (rebuild || (space->has_stale_code && has_new_module(space))) {
		injection_end(&injection);
		take_out(space);
	}

	size_t first_poke = armed->pokes.count, first_semaphore = armed->semaphores.count;

	vec_each(module, &space->modules) {
		size_t patches = armed->patches.count;

		if (!module->armed && module->file)
			patches_plan(space, module, &injection);
		may_have_run |= !module->fresh && armed->patches.count > patches;
		module->armed = true;
		module->fresh = false;
	}
	arena_need_routines(space, &injection);
	injection_end(&injection);
	vec_sort(&armed->captures, compare_captures);
	if (armed->bindings.count && rings_publish(space, &err) < 0)
		monitor_warn_of(space->monitor, space_pid(space), &err, "its hits are missed");

	bool indexed = armed_index(armed);

	if (!indexed)
		space->monitor->channel.failure = -ENOMEM;
	if (!indexed || !arena_write(space)) {
		armed->pokes.count = first_poke;
		armed->semaphores.count = first_semaphore;
		take_out(space);
		return;
	}
	place_threads(space, may_have_run && space->arena.chunks.count);
	write_pokes(space, first_poke);
	raise_semaphores(space, first_semaphore);
}

void disarm(struct space *space)
{
	struct injection injection = {.space = space};

	take_out(space);
	arena_release(space);
	rings_unshare(space, &injection);
	injection_end(&injection);
}
