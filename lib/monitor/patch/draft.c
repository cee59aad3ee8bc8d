#include "monitor/patch/draft.h"

#include "monitor/patch/arena_sync.h"
#include "monitor/patch/code_reader.h"
#include "monitor/patch/take_out.h"
#include "monitor/patch/ties.h"
#include "runtime/image.h"

#define PLANNING_SLICE (2 * NS_PER_MS)
#define COPYING_SLICE (15 * NS_PER_MS)

/* A stop plans for this long, and twice as long for each stop in a row that has mapped no chunk. */
#define SLICE_IN_A_STOP (NS_PER_MS / 50)
#define MOST_DOUBLINGS 10U

struct draft {
	/* During a slice, these two change places with those of the address space. */
	struct armed armed;
	struct modules modules;

	struct planner *planner; /* for the module at `next_module`, or NULL */
	size_t next_module;
	bool is_planned;
	bool needs_thread; /* for the planner's next step */
	unsigned int barren_stops;
	size_t next_to_copy; /* the position of a patch whose page may still be the file's */
	struct code_reader reader;

	/* What the draft takes for granted. */
	unsigned int rebuilds;
	bool shadow_stack;
};

/* The planner only knows the address space, so that is where it has to find the draft. */
static void change_places(struct address_space *space)
{
	struct draft *draft = space->draft;

	SWAP(space->armed, draft->armed);
	SWAP(space->modules, draft->modules);
}

static void draft_free(struct draft *draft)
{
	if (!draft)
		return;
	vec_free(&draft->modules);
	armed_free(&draft->armed);
	code_reader_free(&draft->reader);
	free(draft);
}

void draft_begin(struct address_space *space)
{
	struct draft *draft = calloc(1, sizeof(*draft));

	if (!draft || !vec_copy(&draft->modules, &space->modules) ||
	    !code_reader_overlook(&draft->reader, &space->armed)) {
		monitor_out_of_memory(space->monitor);
		draft_free(draft);
		return;
	}
	draft->rebuilds = space->stop.rebuilds;
	draft->shadow_stack = space->limits.shadow_stack;
	vec_each(module, &draft->modules)
		if (module->file)
			module->file->users++;
	vec_each(chunk, &space->arena.chunks)
		chunk_begin_draft(chunk);
	space->draft = draft;
	debug_log(&space->monitor->log, "address space %d begins a draft",
		  address_space_pid(space));
}

/* ---- Ending ---- */

static void end(struct address_space *space)
{
	planner_free(space->draft->planner);
	fresh_chunk_end(&space->arena.fresh);
	vec_each(module, &space->draft->modules)
		if (module->file)
			registry_release_file(&space->monitor->registry, module->file);
	draft_free(take_pointer(space->draft));
}

void draft_discard(struct address_space *space)
{
	if (!space->draft)
		return;
	vec_each(trampoline, &space->draft->armed.trampolines)
		arena_set_gate(&space->arena, trampoline->gate, 0);
	ties_unlink(&space->arena, &space->draft->armed);
	vec_each(chunk, &space->arena.chunks)
		chunk_end_draft(chunk, false);
	end(space);
}

static const struct module *find_same(const struct modules *modules, const struct module *module)
{
	vec_each(other, modules)
		if (other->file == module->file && other->load_bias == module->load_bias &&
		    other->extent.start == module->extent.start &&
		    other->extent.end == module->extent.end)
			return other;
	return NULL;
}

/* Relocated code that the draft has found in the arena still has the gates of the old plan. */
static void switch_gates(struct address_space *space)
{
	struct arena *arena = &space->arena;
	bool has_old_code = false;

	vec_each(chunk, &arena->chunks) {
		has_old_code |= chunk->front_in_use > 0;
		chunk_end_draft(chunk, true);
	}
	vec_each(trampoline, &space->armed.trampolines)
		arena_set_gate(arena, trampoline->gate, 0);
	ties_unlink(arena, &space->armed);
	ties_link(arena, &space->draft->armed);
	for (size_t i = 0; has_old_code && i < space->draft->armed.trampolines.count; i++) {
		const struct trampoline *trampoline = &space->draft->armed.trampolines.items[i];

		arena_set_gate(arena, trampoline->gate, trampoline->address);
	}
}

void draft_adopt(struct address_space *space)
{
	struct draft *draft = space->draft;

	debug_log(&space->monitor->log, "address space %d adopts its draft",
		  address_space_pid(space));
	switch_gates(space);
	SWAP(space->armed, draft->armed);
	vec_each(module, &draft->modules)
		if (!module->armed || !find_same(&space->modules, module))
			take_out_unmapped(space, &module->extent);
	vec_each(module, &space->modules) {
		const struct module *planned = find_same(&draft->modules, module);

		module->armed = planned && planned->armed;
	}
	end(space);
}

/* ---- Planning ---- */

static enum plan_progress plan_modules(struct address_space *space, struct injection *injection)
{
	struct draft *draft = space->draft;
	uint64_t deadline = monotonic_ns() +
			    (injection ? SLICE_IN_A_STOP << MIN(draft->barren_stops, MOST_DOUBLINGS)
				       : PLANNING_SLICE);

	for (; draft->next_module < space->modules.count; draft->next_module++) {
		struct module *module = &space->modules.items[draft->next_module];

		if (module->file && !draft->planner)
			draft->planner = planner_new(space, module, NULL);

		enum plan_progress progress =
			draft->planner ? planner_run(draft->planner, injection, deadline)
				       : PLAN_DONE;

		if (progress != PLAN_DONE)
			return progress;
		planner_free(take_pointer(draft->planner));
		module->armed = true;
		if (injection) {
			draft->next_module++;
			return PLAN_PAUSED;
		}
	}
	armed_sort_trampolines(&space->armed);
	draft->is_planned = true;
	return PLAN_DONE;
}

/* The module has been unloaded. Should it come back, it is new to the draft. */
static enum plan_progress skip_module(struct address_space *space)
{
	struct draft *draft = space->draft;
	struct module *module = &draft->modules.items[draft->next_module++];

	planner_free(take_pointer(draft->planner));
	module->armed = draft->needs_thread = false;
	return PLAN_PAUSED;
}

static enum plan_progress plan_slice(struct address_space *space, struct injection *injection)
{
	struct draft *draft = space->draft;
	size_t first_patch = draft->armed.patches.count, first_point = draft->armed.points.count;
	size_t chunks = space->arena.chunks.count;

	if (injection && !find_same(&space->modules, &draft->modules.items[draft->next_module]))
		return skip_module(space);
	change_places(space);
	draft->reader.page.start = 0;
	draft->reader.threads_run = !injection;
	space->code_reader = &draft->reader;

	enum plan_progress progress = plan_modules(space, injection);

	space->code_reader = NULL;
	change_places(space);
	if (!armed_index_from(&draft->armed, first_patch, first_point))
		monitor_out_of_memory(space->monitor);
	if (injection)
		draft->barren_stops =
			space->arena.chunks.count > chunks ? 0 : draft->barren_stops + 1;
	else
		arena_write(space); /* a failure shows again when the draft is adopted */
	draft->needs_thread = progress == PLAN_NEEDS_THREAD;
	return progress;
}

/*
 * The first write to a page of a file has the kernel copy it, which takes most of the time that
 * patching does. So a byte of each is written back as it is. That is only safe in a stopped world,
 * where the page cannot turn into another meanwhile.
 */
static bool copy_pages(struct address_space *space)
{
	struct draft *draft = space->draft;
	uint64_t deadline = monotonic_ns() + COPYING_SLICE, last = 0;

	for (; draft->next_to_copy < draft->armed.patches.count; draft->next_to_copy++) {
		const struct patch *patch = &draft->armed.patches.items[draft->next_to_copy];
		const struct poke *poke = patch->pokes;
		uint64_t page = align_down(poke->address, CODE_PAGE);
		uint8_t byte;

		if (page == last || !patch_poke_count(patch))
			continue;
		if (monotonic_ns() >= deadline)
			return false;
		last = page;
		if (!map_get(&draft->reader.poked, page) &&
		    address_space_read(space, poke->address, &byte, sizeof(byte)) &&
		    byte == poke->original[0])
			address_space_write(space, poke->address, &byte, sizeof(byte));
	}
	return true;
}

/* Until the first hooks are armed, a target can add a seccomp filter unseen. */
static void check_sandbox(struct address_space *space, struct injection *injection)
{
	struct error err;

	if (space->draft->armed.trampolines.count && !space->armed.trampolines.count &&
	    inject_check_trampolines(injection, &err) == -EPERM)
		address_space_forbid_jumps(space, err.text);
}

static bool is_outdated(const struct address_space *space)
{
	const struct draft *draft = space->draft;

	return draft->rebuilds != space->stop.rebuilds ||
	       draft->shadow_stack != space->limits.shadow_stack ||
	       (space->limits.no_jumps[0] && draft->armed.trampolines.count);
}

static enum plan_progress advance(struct address_space *space, struct injection *injection)
{
	struct draft *draft = space->draft;

	if (is_outdated(space))
		return PLAN_VOID;
	if (!draft->is_planned) {
		if (draft->needs_thread != (injection != NULL))
			return injection ? PLAN_PAUSED : PLAN_NEEDS_THREAD;

		enum plan_progress progress = plan_slice(space, injection);

		if (progress != PLAN_DONE)
			return progress;
	}
	if (!injection || !copy_pages(space))
		return PLAN_NEEDS_THREAD;
	check_sandbox(space, injection);
	return is_outdated(space) ? PLAN_VOID : PLAN_DONE;
}

bool draft_is_planned(const struct address_space *space)
{
	return space->draft->is_planned;
}

enum plan_progress draft_advance(struct address_space *space, struct injection *injection)
{
	enum plan_progress progress = advance(space, injection);

	if (progress == PLAN_VOID)
		draft_discard(space);
	return progress;
}
