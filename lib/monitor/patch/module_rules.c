#include "monitor/patch/module_rules.h"

#include "base/ranges.h"
#include "elf/go.h"
#include "monitor/patch/resume_points.h"
#include "monitor/patch/stack_room.h"

static const char *why_not_in_target(const struct address_space *space, const struct plan *plan)
{
	uint32_t needs = plan_program(plan)->counts.needs;

	if (needs & NEEDS_SAVED_VALUES && !space->saved.runtime_address)
		return "the process has no room for the values that entries keep";
	if (needs & NEEDS_KERNEL && space->limits.questions != QUESTIONS_ALLOWED)
		return "the process's seccomp filter may not let it ask for $comm, $cpu or $uid";
	return trampoline_why_not(plan);
}

const char *point_why_no_jump(const struct point_list *list, const struct patch_point *point)
{
	const struct address_space *space = list->space;

	if (space->limits.no_jumps[0])
		return space->limits.no_jumps;
	if (!space->monitor->mode.jumps && !point->is_loader_hook && !is_only_syscall_hook(point))
		return "jumps are switched off";
	if (object_facts(list->module->file->object)->text_relocations)
		return "the loader rewrites this file's code";
	if (stack_room_at(list->module, point, point_sites(list, point)) == STACK_ROOM_NONE)
		return "a goroutine may have no room on its stack there for a trampoline";

	const char *reason = NULL;

	for (uint32_t i = 0; !point->is_loader_hook && !reason && i < point->site_count; i++)
		reason = why_not_in_target(space, &point_sites(list, point)[i]->spec.plan);
	return reason;
}

/*
 * Go resumes a function at a call after a panic, and at any instruction after preempting it. Should
 * the monitor die, it could also preempt a goroutine at the jump of a hop, where its tables are
 * wrong.
 */
static bool make_rules(struct module_rules *rules, const struct point_list *list)
{
	bool is_go = object_is_go(list->module->file->object);
	uint64_t load_bias = list->module->load_bias;

	vec_each(point, &list->points) {
		point_list_prefetch(list, point);
		if (!vec_push(&rules->sites, point->address - load_bias) ||
		    (point_why_no_jump(list, point) &&
		     !vec_push(&rules->barriers, point->address - load_bias)))
			return false;
	}
	vec_each(barrier, &list->space->limits.barriers)
		if (!vec_push(&rules->barriers, *barrier - load_bias))
			return false;
	vec_each(point, &list->space->armed.resume_points)
		if (code_range_has(&list->module->extent, *point) &&
		    !vec_push(&rules->resume_points, *point - load_bias))
			return false;
	vec_sort(&rules->barriers, compare_u64);
	rules->regions = (struct patch_region_rules){
		.sites = rules->sites.items,
		.site_count = rules->sites.count,
		.barriers = rules->barriers.items,
		.barrier_count = rules->barriers.count,
		.resume_points = rules->resume_points.items,
		.resume_point_count = rules->resume_points.count,
		.hops_forbidden = is_go,
		.calls_may_move = !list->space->limits.shadow_stack &&
				  (!is_go || patch_sizes()->jump_fits_all),
		.entered_anywhere = is_go && !list->module->fresh &&
				    !resume_points_can_be_found(list->space, list->module)};
	return true;
}

static bool keep_off(struct module_rules *rules, uint64_t link_address, uint64_t size)
{
	return vec_push(&rules->regions.taken,
			(struct code_range){link_address, link_address + size});
}

/* Among patches that stay, new ones must keep off their instructions and their padding. */
static bool respect_others(struct module_rules *rules, const struct point_list *list)
{
	const struct armed *armed = &list->space->armed;
	uint64_t jump = patch_sizes()->jump,
		 reach = 2 * (uint64_t)patch_sizes()->hop_reach + RELOCATED_MAX_ORIGINAL;
	uint64_t at = 0;
	size_t position;

	vec_each(range, list->only) {
		for (at = MAX(at, range->start - reach); at < range->end + reach; at++) {
			const struct patch *patch =
				map_get_index(&armed->patch_index, at, &position)
					? &armed->patches.items[position]
					: NULL;

			if (patch &&
			    !keep_off(rules, at - list->module->load_bias,
				      MAX(patch->end - at, patch->pokes[patch->hop != 0].size)))
				return false;
			if (map_get_index(&armed->hop_index, at, &position) &&
			    !keep_off(rules, at - list->module->load_bias, jump))
				return false;
		}
	}
	return true;
}

bool module_rules_make(struct module_rules *rules, const struct point_list *list)
{
	return make_rules(rules, list) && (!list->only || respect_others(rules, list));
}

size_t module_rules_first_point(const struct module_rules *rules, uint64_t link_address)
{
	return link_address ? ranges_up_to(&rules->sites, link_address - 1) : 0;
}

size_t module_rules_points_in(const struct module_rules *rules, size_t first,
			      const struct patch_region *region)
{
	size_t end = first;

	while (end < rules->sites.count && rules->sites.items[end] < region->end)
		end++;
	return end - first;
}

void module_rules_free(struct module_rules *rules)
{
	vec_free(&rules->sites);
	vec_free(&rules->barriers);
	vec_free(&rules->resume_points);
	vec_free(&rules->regions.taken);
}
