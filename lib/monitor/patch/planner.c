#include "monitor/patch/planner.h"

#include "analysis/patch_group.h"
#include "base/shortage.h"
#include "elf/instructions.h"
#include "monitor/patch/code_reader.h"
#include "monitor/patch/layout.h"
#include "monitor/patch/module_rules.h"
#include "monitor/patch/module_sites.h"
#include "monitor/patch/outcomes.h"
#include "monitor/patch/patch_build.h"
#include "monitor/patch/patch_points.h"
#include "monitor/patch/return_table.h"
#include "monitor/patch/saved_values.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/patch/ties.h"
#include "monitor/ring/ring_setup.h"

/* A patch point that has no patch region of its own. */
struct cramped_point {
	size_t index;
	const char *reason;
};

enum planner_stage {
	STAGE_GATHER,
	STAGE_HOOKS,
	STAGE_RULES,
	STAGE_POINTS,
	STAGE_GROUPS,	   /* for the cramped points */
	STAGE_BREAKPOINTS, /* for those that are left */
	STAGE_DONE,
};

struct planner {
	enum planner_stage stage;
	size_t next;		/* among the points of this stage */
	size_t first_unindexed; /* in armed.patches */
	struct address_space *space;
	struct module *module;
	struct point_list list;
	struct patch_builder builder;
	struct module_rules rules;
	VEC(struct cramped_point) cramped;
	struct outcomes outcomes;
};

/* ---- Choosing ---- */

/* Returns NULL, or why the patch point has no patch region. */
static const char *find_region(struct planner *p, size_t index, struct patch_region *out)
{
	const struct patch_point *point = &p->list.points.items[index];

	if (is_only_syscall_hook(point))
		return patch_region_for_hook(&p->rules.regions, point->syscall_site, out);
	return patch_region_find(&p->module->file->decoded, &p->rules.regions,
				 p->rules.sites.items[index], out);
}

static void report_jumps(struct planner *p, size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		outcomes_add(&p->outcomes, &p->list.points.items[i], SDTRACE_SITE_JUMP, NULL);
}

static void give_up(struct planner *p, const struct patch_point *point,
		    const struct error *shortage)
{
	host_warn_of(&p->space->monitor->host, address_space_pid(p->space), shortage,
		     "some sites are not armed");
	outcomes_add(&p->outcomes, point, SDTRACE_SITE_REFUSED, shortage->text);
}

/* A site of a caller only guards against a longjmp, which is not worth a trap or a warning. */
static bool is_optional(const struct planner *p, const struct patch_point *point)
{
	for (uint32_t i = 0; i < point->site_count; i++)
		if (point_sites(&p->list, point)[i]->spec.flow.role != ROLE_CALLER)
			return false;
	return point->site_count && !point->is_loader_hook && !point->syscall_site;
}

static bool is_dropped_without_jump(const struct planner *p, const struct patch_point *point)
{
	return (is_only_syscall_hook(point) || is_optional(p, point)) && !hooks_trap(p->space);
}

/* Once the process is dying, no step can succeed, and none is worth a word. */
static bool ends_with_process(struct planner *p)
{
	if (address_space_is_dying(p->space))
		p->stage = STAGE_DONE;
	return p->stage == STAGE_DONE;
}

/*
 * Each of the steps below returns how many points it has dealt with. That is none if the arena has
 * to grow first.
 */

static size_t plan_breakpoint(struct planner *p, const struct patch_point *point,
			      const char *why_no_jump)
{
	struct error err;

	if (is_dropped_without_jump(p, point))
		return 1;

	int length = patch_build_breakpoint(&p->builder, point, &err);

	if (length >= 0) {
		p->rules.regions.floor = point->address + (uint64_t)length - p->module->load_bias;
		outcomes_add(&p->outcomes, point, SDTRACE_SITE_BREAKPOINT, why_no_jump);
	} else if (p->space->code_reader->needs_stop) {
		return 0;
	} else if (ends_with_process(p)) {
		return 1;
	} else if (is_shortage(err.code)) {
		give_up(p, point, &err);
	} else if (!is_optional(p, point)) {
		outcomes_add(&p->outcomes, point, SDTRACE_SITE_REFUSED, err.text);
	}
	return 1;
}

/* A group may need any of the patches around it, so it is looked for once they are all planned. */
static size_t put_off(struct planner *p, size_t index, const char *reason)
{
	const struct patch_point *point = &p->list.points.items[index];
	const struct decoded_file *decoded = &p->module->file->decoded;
	struct instruction instruction;

	if (is_dropped_without_jump(p, point) ||
	    !decode_in_file(decoded->decoder, decoded->object, p->rules.sites.items[index],
			    &instruction))
		return plan_breakpoint(p, point, reason);
	p->rules.regions.floor = instruction.address + instruction.length;
	p->list.out_of_memory |= !vec_push(&p->cramped, (struct cramped_point){index, reason});
	return 1;
}

static size_t plan_point(struct planner *p, size_t index)
{
	const struct patch_point *point = &p->list.points.items[index];
	struct patch_region region;
	struct error err;

	point_list_prefetch(&p->list, point);
	if (p->rules.sites.items[index] < p->rules.regions.floor) {
		outcomes_add(&p->outcomes, point, SDTRACE_SITE_REFUSED,
			     "it lies inside the instruction of another site");
		return 1;
	}
	if (p->list.only)
		p->rules.regions.floor = MAX(p->rules.regions.floor,
					     code_ranges_find(p->list.only, point->address)->start -
						     p->module->load_bias);
	if (!p->space->monitor->mode.jump_backend)
		return plan_breakpoint(p, point, NULL);

	const char *reason = point_why_no_jump(&p->list, point);

	if (reason)
		return plan_breakpoint(p, point, reason);
	reason = find_region(p, index, &region);
	if (reason)
		return put_off(p, index, reason);

	size_t count = module_rules_points_in(&p->rules, index, &region);

	if (patch_build_jump(&p->builder, &region, point, count, &err) == 0) {
		p->list.out_of_memory |= !patch_region_take(&p->rules.regions, &region);
		report_jumps(p, index, count);
		return count;
	}
	if (p->space->code_reader->needs_stop)
		return 0;
	return ends_with_process(p) ? 1 : plan_breakpoint(p, point, err.text);
}

/* ---- Cramped points ---- */

static void index_patches(struct planner *p)
{
	struct armed *armed = &p->space->armed;

	p->list.out_of_memory |= !armed_index_from(armed, p->first_unindexed, armed->points.count);
	p->first_unindexed = armed->patches.count;
}

/* A region serves any other cramped points that lie in it. */
static bool build_in_group(struct planner *p, const struct patch_group *group,
			   const struct patch_region *region)
{
	size_t first = module_rules_first_point(&p->rules, region->start),
	       count = module_rules_points_in(&p->rules, first, region);
	struct error err;

	if (patch_build_jump(&p->builder, region, p->list.points.items + first, count, &err) < 0)
		return false;
	if (ties_add(p->space, group, p->module->load_bias, &err) < 0) {
		p->space->armed.patches.count--;
		return false;
	}
	index_patches(p);
	report_jumps(p, first, count);
	return true;
}

static bool is_served(const struct planner *p, const struct cramped_point *cramped)
{
	return armed_patch(&p->space->armed, p->list.points.items[cramped->index].address);
}

/* If a patch cannot be built, the supports before it stay. They are sound without it. */
static size_t plan_group(struct planner *p, const struct cramped_point *cramped)
{
	struct patch_layout layout = layout_of(&p->builder);
	struct patch_region_rules rules = p->rules.regions;
	struct patch_group group;

	rules.layout = &layout;
	index_patches(p);
	p->list.out_of_memory |=
		!vec_reserve(&p->space->armed.patches, GROUP_MOST_REGIONS + p->cramped.count);
	if (p->list.out_of_memory || is_served(p, cramped) ||
	    !patch_group_find(&p->module->file->decoded, &rules,
			      p->rules.sites.items[cramped->index], &group))
		return 1;
	for (size_t i = 0; i < group.region_count && !p->list.out_of_memory; i++)
		if (!build_in_group(p, &group, &group.regions[i]))
			return !p->space->code_reader->needs_stop;
	return 1;
}

static size_t plan_last_resort(struct planner *p, const struct cramped_point *cramped)
{
	return is_served(p, cramped)
		       ? 1
		       : plan_breakpoint(p, &p->list.points.items[cramped->index], cramped->reason);
}

/* ---- Stages ---- */

/* Whether the rings, the sites' programs or the hooks need a call in the target. */
static bool hooks_need_thread(const struct planner *p, bool has_syscall_hooks)
{
	const struct address_space *space = p->space;

	if (hooks_trap(space))
		return has_syscall_hooks;
	return (p->list.points.count || has_syscall_hooks) &&
	       (!rings_exist(&space->rings) || space->rings.starts_over ||
		(p->list.needs & NEEDS_RETURN_TABLE && !space->armed.returns.table) ||
		(p->list.needs & NEEDS_SAVED_VALUES && !space->saved.is_tried) ||
		(p->list.needs & NEEDS_KERNEL && space->limits.questions == QUESTIONS_UNTRIED));
}

static bool add_hooks(struct planner *p, struct injection *injection)
{
	struct address_space *space = p->space;
	struct point_list *list = &p->list;
	bool has_syscall_hooks = syscall_hooks_of(space, p->module)->all.count;

	if (!injection && hooks_need_thread(p, has_syscall_hooks))
		return false;
	if (injection && (list->points.count || has_syscall_hooks) &&
	    space->monitor->mode.jump_backend)
		rings_share(space, injection);
	if (list->needs & NEEDS_RETURN_TABLE && !hooks_trap(space))
		return_table_reserve(space, injection, &p->module->extent, true);
	if (injection && list->needs & NEEDS_SAVED_VALUES && !hooks_trap(space))
		saved_values_map(space, injection);
	if (injection && list->needs & NEEDS_KERNEL && !hooks_trap(space))
		inject_try_questions(injection);
	if (has_syscall_hooks)
		patch_points_gather_syscall_hooks(list, injection);
	return true;
}

static void begin_points(struct planner *p)
{
	struct point_list *list = &p->list;
	struct armed *armed = &p->space->armed;

	list->out_of_memory |=
		!module_rules_make(&p->rules, list) || !armed_reserve(armed, list->points.count);
}

/* Returns false if it takes a thread to go on. */
static bool take_step(struct planner *p, struct injection *injection)
{
	p->space->code_reader->needs_stop = false;
	p->builder.injection = injection;
	if (p->stage == STAGE_GATHER) {
		module_resolve(p->space, p->module);
		patch_points_gather(&p->list);
		p->stage = STAGE_HOOKS;
		return true;
	}
	if (p->stage == STAGE_HOOKS) {
		if (add_hooks(p, injection))
			p->stage = STAGE_RULES;
		return p->stage == STAGE_RULES;
	}
	if (p->stage == STAGE_RULES) {
		begin_points(p);
		p->stage = STAGE_POINTS;
		return true;
	}
	if (p->next == (p->stage == STAGE_POINTS ? p->list.points.count : p->cramped.count)) {
		p->stage++;
		p->next = 0;
		return true;
	}

	size_t served = p->stage == STAGE_POINTS ? plan_point(p, p->next)
			: p->stage == STAGE_GROUPS
				? plan_group(p, &p->cramped.items[p->next])
				: plan_last_resort(p, &p->cramped.items[p->next]);

	p->next += served;
	return served;
}

struct planner *planner_new(struct address_space *space, struct module *module,
			    const struct code_ranges *only)
{
	struct planner *p = armed_own(&space->armed) ? malloc(sizeof(*p)) : NULL;

	if (p)
		*p = (struct planner){.space = space,
				      .module = module,
				      .list = {.space = space, .module = module, .only = only},
				      .builder = {.space = space, .module = module},
				      .outcomes = {.list = &p->list}};
	else
		monitor_out_of_memory(space->monitor);
	return p;
}

enum plan_progress planner_run(struct planner *p, struct injection *injection, uint64_t deadline)
{
	p->first_unindexed = p->space->armed.patches.count;
	while (!p->list.out_of_memory && p->stage != STAGE_DONE) {
		decoded_file_trim(&p->module->file->decoded);
		if (!take_step(p, injection))
			return PLAN_NEEDS_THREAD;
		/* A step that has needed a thread is followed by one that is long. */
		if (deadline &&
		    (monotonic_ns() >= deadline || (injection && p->stage == STAGE_RULES)))
			return PLAN_PAUSED;
	}
	outcomes_finish(&p->outcomes);
	if (p->list.out_of_memory)
		monitor_out_of_memory(p->space->monitor);
	return p->outcomes.has_refused_entry && !p->list.out_of_memory ? PLAN_VOID : PLAN_DONE;
}

void planner_free(struct planner *p)
{
	if (!p)
		return;
	patch_points_free(&p->list);
	vec_free(&p->cramped);
	module_rules_free(&p->rules);
	outcomes_free(&p->outcomes);
	free(p);
}

bool planner_plan_module(struct address_space *space, struct module *module,
			 const struct code_ranges *only, struct injection *injection)
{
	struct planner *p = planner_new(space, module, only);
	bool stands = !p || planner_run(p, injection, 0) != PLAN_VOID;

	planner_free(p);
	return stands;
}
