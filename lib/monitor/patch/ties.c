#include "monitor/patch/ties.h"

static void set_link(struct arena *arena, const struct tie *tie, bool is_linked)
{
	if (tie->exit)
		arena_set_exit(arena, tie->exit, is_linked ? tie->gate : tie->target);
	arena_set_stage(arena, tie->gate, is_linked ? tie->stage : 0);
}

void ties_link(struct arena *arena, const struct armed *armed)
{
	vec_each(tie, &armed->ties)
		set_link(arena, tie, true);
}

void ties_unlink(struct arena *arena, const struct armed *armed)
{
	vec_each(tie, &armed->ties)
		set_link(arena, tie, false);
}

/* ---- Tying ---- */

/* Adds a tie for each of the support's exits to the target. */
static int add_links(struct address_space *space, const struct patch *patch,
		     const struct patch *support, uint64_t target, struct error *err)
{
	struct relocated_block block;
	struct tie tie = {.patch = patch->start, .support = support->start, .target = target};
	size_t before = space->armed.ties.count;

	if (arena_relocated_at(&space->arena, patch->relocated, &block))
		tie.gate = relocated_block_gate(&block, target);
	if (!tie.gate || !arena_relocated_at(&space->arena, support->relocated, &block))
		return fail(err, ENOTSUP, "its relocated code is damaged");
	if (MAX(tie.gate, block.address) - MIN(tie.gate, block.address) > patch_sizes()->jump_reach)
		return fail(err, ENOTSUP, "the arena's chunks are too far apart");
	for (size_t i = 0; i < block.relocated.exit_count; i++) {
		tie.exit = block.address + block.relocated.exits[i].offset;
		if (block.relocated.exits[i].target == target && !vec_push(&space->armed.ties, tie))
			return fail_memory(err);
	}
	return space->armed.ties.count > before
		       ? 0
		       : fail(err, ENOTSUP, "a way to it cannot be led elsewhere");
}

/* Returns the least stage that this need leaves the patch, or a negative errno. */
static int add_need(struct address_space *space, const struct patch *patch,
		    uint64_t support_address, uint64_t target, struct error *err)
{
	bool is_own = support_address >= patch->start && support_address < patch->end;
	const struct patch *support = is_own ? patch : armed_patch(&space->armed, support_address);
	int result = 0;

	if (!support || !support->is_jump)
		return fail(err, ENOTSUP, "a way to it has not been moved");
	if (target)
		result = add_links(space, patch, support, target, err);
	else if (!vec_push(&space->armed.ties, (struct tie){.patch = patch->start,
							    .support = support->start,
							    .gate = patch->relocated}))
		result = fail_memory(err);
	return result < 0 ? result : support->stage + (!is_own && !patch->is_bypassed);
}

static void mark_tied(struct armed *armed, uint64_t start)
{
	size_t position;

	if (map_get_index(&armed->patch_index, start, &position))
		armed->patches.items[position].is_tied = true;
}

int ties_add(struct address_space *space, const struct patch_group *group, uint64_t load_bias,
	     struct error *err)
{
	struct armed *armed = &space->armed;
	struct patch *patch = &armed->patches.items[armed->patches.count - 1];
	size_t first = armed->ties.count;
	int stage = 0;

	for (size_t i = 0; stage >= 0 && i < group->need_count; i++) {
		const struct group_need *need = &group->needs[i];

		if (load_bias + need->region != patch->start)
			continue;

		int least = add_need(space, patch, load_bias + need->support,
				     need->target ? load_bias + need->target : 0, err);

		stage = least < 0 ? least : MAX(stage, least);
	}
	if (stage >= PATCH_STAGES)
		stage = fail(err, ENOTSUP, "too many patches would depend on one another");
	if (stage < 0) {
		armed->ties.count = first;
		return stage;
	}
	patch->stage = (uint8_t)stage;
	for (size_t i = first; i < armed->ties.count; i++) {
		patch->is_tied = true;
		mark_tied(armed, armed->ties.items[i].support);
		armed->ties.items[i].stage = patch->stage;
		set_link(&space->arena, &armed->ties.items[i], true);
	}
	return 0;
}

/* ---- Untying ---- */

static bool add_range(const struct armed *armed, uint64_t start, struct code_ranges *ranges)
{
	const struct patch *patch = armed_patch(armed, start);

	return !patch || code_ranges_find(ranges, start) ||
	       vec_push(ranges, (struct code_range){patch->start, patch->end});
}

static bool undo_ties_of(struct armed *armed, uint64_t start, struct code_ranges *ranges)
{
	vec_each(tie, &armed->ties) {
		if (tie->patch != start && tie->support != start)
			continue;
		if (!add_range(armed, tie->patch, ranges) ||
		    !add_range(armed, tie->support, ranges))
			return false;
		tie->patch = tie->support = 0;
	}
	return true;
}

bool ties_undo_in(struct armed *armed, struct code_ranges *ranges)
{
	size_t position;

	for (size_t i = 0; armed->ties.count && i < ranges->count; i++)
		for (uint64_t at = ranges->items[i].start; at < ranges->items[i].end; at++)
			if (map_get_index(&armed->patch_index, at, &position) &&
			    armed->patches.items[position].is_tied &&
			    !undo_ties_of(armed, at, ranges))
				return false;
	return true;
}
