#include "monitor/patch/planner.h"

#include "analysis/patch_region.h"
#include "base/shortage.h"
#include "elf/go.h"
#include "monitor/patch/module_sites.h"
#include "monitor/patch/patch_build.h"
#include "monitor/patch/patch_points.h"
#include "monitor/patch/return_table.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/ring/ring_setup.h"

/* How an entry has been planned. The host hears of it once no branch back to it can be refused. */
struct planned_entry {
	struct site *site;
	enum sdtrace_mechanism mechanism;
	char *reason;
};

enum planner_stage {
	STAGE_GATHER,
	STAGE_HOOKS,
	STAGE_POINTS,
};

struct planner {
	enum planner_stage stage;
	size_t next_point;
	struct address_space *space;
	struct module *module;
	struct point_list list;
	struct patch_builder builder;
	VEC(uint64_t) sites; /* the link address of each patch point */
	VEC(uint64_t) barriers;
	struct patch_region_rules rules;
	VEC(struct planned_entry) entries;
	bool has_refused_entry; /* its loop was refused, perhaps after the entry was planned */
};

static struct site **sites_of(const struct planner *p, const struct patch_point *point)
{
	return armed_sites_of(&p->space->armed, point);
}

/* A kernel backend may have a uprobe of its own on the loader's hook, and sees new files itself. */
static bool only_runs_to_loader(const struct monitor *monitor)
{
	return monitor->mode.assisting && monitor->registry.probes.count == 0;
}

/* The refusal holds in this address space alone, until its next rebuild. */
static void refuse_site(struct planner *p, struct site *site, const char *reason)
{
	struct announcer *announcer = &p->space->monitor->announcer;
	size_t position = 0;

	if (site->mechanism == SDTRACE_SITE_JUMP || site->mechanism == SDTRACE_SITE_BREAKPOINT)
		host_warn_of_gap(
			&p->space->monitor->host, address_space_pid(p->space),
			"a site that was armed is now refused, so its hits are not seen: %s",
			reason);
	announcer_report(announcer, site, SDTRACE_SITE_REFUSED, reason);
	for (struct site *entry;
	     (entry = announcer_refuse_next_entry(announcer, site, &position));) {
		if (map_get(&p->space->limits.refused_entries, entry->id))
			continue;
		p->has_refused_entry = true;
		p->list.out_of_memory |=
			!map_put(&p->space->limits.refused_entries, entry->id, entry);
	}
}

static void accept_site(struct planner *p, struct site *site, enum sdtrace_mechanism mechanism,
			const char *reason)
{
	patch_points_want_semaphore(&p->list, site);
	if (site->spec.flow.role != ROLE_ENTRY_OR_LOOP) {
		announcer_report(&p->space->monitor->announcer, site, mechanism, reason);
		return;
	}

	struct planned_entry entry = {site, mechanism, reason ? strdup(reason) : NULL};

	if ((reason && !entry.reason) || !vec_push(&p->entries, entry)) {
		free(entry.reason);
		p->list.out_of_memory = true;
	}
}

static void report_entries(struct planner *p)
{
	vec_each(entry, &p->entries) {
		if (!map_get(&p->space->limits.refused_entries, entry->site->id))
			announcer_report(&p->space->monitor->announcer, entry->site,
					 entry->mechanism, entry->reason);
		free(entry->reason);
	}
	vec_free(&p->entries);
}

static void report(struct planner *p, const struct patch_point *point,
		   enum sdtrace_mechanism mechanism, const char *reason)
{
	for (uint32_t i = 0; i < point->site_count; i++) {
		if (mechanism == SDTRACE_SITE_REFUSED)
			refuse_site(p, sites_of(p, point)[i], reason);
		else
			accept_site(p, sites_of(p, point)[i], mechanism, reason);
	}
	if (mechanism != SDTRACE_SITE_REFUSED)
		p->list.out_of_memory |= !vec_push(&p->space->armed.points, *point);
	else if (point->is_loader_hook && !only_runs_to_loader(p->space->monitor))
		host_warn_of_gap(
			&p->space->monitor->host, address_space_pid(p->space),
			"the dynamic loader cannot be watched, so files that it loads later are "
			"not traced: %s",
			reason);
}

/* ---- The rules for patch regions ---- */

static bool is_in_go_runtime(const struct planner *p, const struct site_spec *site)
{
	return object_is_go(p->module->file->object) &&
	       (!site->function || strncmp(site->function, "runtime.", strlen("runtime.")) == 0);
}

/* Returns NULL if a jump may be tried. */
static const char *why_no_jump(const struct planner *p, const struct patch_point *point)
{
	const struct address_space *space = p->space;

	if (space->limits.no_jumps[0])
		return space->limits.no_jumps;
	if (!space->monitor->mode.jumps && !point->is_loader_hook && !is_only_syscall_hook(point))
		return "jumps are switched off";
	if (object_facts(p->module->file->object)->text_relocations)
		return "the loader rewrites this file's code";
	if (point->site_count && is_in_go_runtime(p, &sites_of(p, point)[0]->spec))
		return "Go's runtime may have no room on its stack for a trampoline";
	for (uint32_t i = 0; !point->is_loader_hook && i < point->site_count; i++)
		if (!trampoline_can_fetch(&sites_of(p, point)[i]->spec.plan))
			return "only a stopped thread shows a register that a field needs";
	return NULL;
}

/* Go resumes a function at a call after a panic, and at any instruction after preempting it. */
static bool make_rules(struct planner *p)
{
	bool is_go = object_is_go(p->module->file->object);
	uint64_t load_bias = p->module->load_bias;

	vec_each(point, &p->list.points)
		if (!vec_push(&p->sites, point->address - load_bias) ||
		    (why_no_jump(p, point) && !vec_push(&p->barriers, point->address - load_bias)))
			return false;
	vec_each(barrier, &p->space->limits.barriers)
		if (!vec_push(&p->barriers, *barrier - load_bias))
			return false;
	vec_sort(&p->barriers, compare_u64);
	p->rules = (struct patch_region_rules){.sites = p->sites.items,
					       .site_count = p->sites.count,
					       .barriers = p->barriers.items,
					       .barrier_count = p->barriers.count,
					       .calls_may_move =
						       !p->space->limits.shadow_stack &&
						       (!is_go || patch_sizes()->jump_fits_all),
					       .entered_anywhere = is_go && !p->module->fresh};
	return true;
}

static bool keep_off(struct planner *p, uint64_t start, uint64_t size)
{
	uint64_t link_address = start - p->module->load_bias;

	return vec_push(&p->rules.taken, (struct code_range){link_address, link_address + size});
}

/* Among patches that stay, new ones must keep off their instructions and their padding. */
static bool respect_others(struct planner *p)
{
	const struct armed *armed = &p->space->armed;
	uint64_t jump = patch_sizes()->jump,
		 reach = 2 * (uint64_t)patch_sizes()->hop_reach + RELOCATED_MAX_ORIGINAL;
	uint64_t at = 0;
	size_t position;

	vec_each(range, p->list.only) {
		for (at = MAX(at, range->start - reach); at < range->end + reach; at++) {
			const struct patch *patch =
				map_get_index(&armed->patch_index, at, &position)
					? &armed->patches.items[position]
					: NULL;

			if (patch &&
			    !keep_off(p, at,
				      MAX(patch->end - at, patch->pokes[patch->hop != 0].size)))
				return false;
			if (map_get_index(&armed->hop_index, at, &position) &&
			    !keep_off(p, at, jump))
				return false;
		}
	}
	return true;
}

/* ---- Choosing ---- */

/* Returns how many patch points, from `first` on, the jump serves. */
static int plan_jump(struct planner *p, size_t first, struct error *err)
{
	const struct patch_point *points = &p->list.points.items[first];
	const char *reason = why_no_jump(p, points);
	struct patch_region region;
	size_t count = 0;

	if (!reason && is_only_syscall_hook(points))
		reason = patch_region_for_hook(&p->rules, points->syscall_site, &region);
	else if (!reason)
		reason = patch_region_find(&p->module->file->decoded, &p->rules,
					   p->sites.items[first], &region);
	if (reason)
		return fail(err, ENOTSUP, "%s", reason);
	while (first + count < p->list.points.count && p->sites.items[first + count] < region.end)
		count++;

	int result = patch_build_jump(&p->builder, &region, points, count, err);

	if (result < 0)
		return result;
	p->list.out_of_memory |= !patch_region_take(&p->rules, &region);
	return (int)count;
}

static int plan_breakpoint(struct planner *p, const struct patch_point *point, struct error *err)
{
	int length = patch_build_breakpoint(&p->builder, point, err);

	if (length < 0)
		return length;
	p->rules.floor = point->address + (uint64_t)length - p->module->load_bias;
	return 0;
}

static void give_up(struct planner *p, const struct patch_point *point,
		    const struct error *shortage)
{
	host_warn_of(&p->space->monitor->host, address_space_pid(p->space), shortage,
		     "some sites are not armed");
	report(p, point, SDTRACE_SITE_REFUSED, shortage->text);
}

/* A site of a caller only guards against a longjmp, which is not worth a trap or a warning. */
static bool is_optional(const struct planner *p, const struct patch_point *point)
{
	for (uint32_t i = 0; i < point->site_count; i++)
		if (sites_of(p, point)[i]->spec.flow.role != ROLE_CALLER)
			return false;
	return point->site_count && !point->is_loader_hook && !point->syscall_site;
}

/*
 * Returns how many patch points it has dealt with: all the rest once the process is dying, and none
 * if the arena has to grow first.
 */
static size_t plan_next(struct planner *p, size_t index)
{
	const struct patch_point *point = &p->list.points.items[index];
	bool try_jump = p->space->monitor->mode.jump_backend;
	struct error no_jump, no_breakpoint;

	if (p->sites.items[index] < p->rules.floor) {
		report(p, point, SDTRACE_SITE_REFUSED,
		       "it lies inside the instruction of another site");
		return 1;
	}
	if (p->list.only)
		p->rules.floor =
			MAX(p->rules.floor, code_ranges_find(p->list.only, point->address)->start -
						    p->module->load_bias);

	int served = try_jump ? plan_jump(p, index, &no_jump) : -ENOTSUP;

	for (int i = 0; i < served; i++)
		report(p, &point[i], SDTRACE_SITE_JUMP, NULL);
	if (served > 0)
		return (size_t)served;
	if (p->space->arena.lacks_room)
		return 0;
	if (try_jump && address_space_is_dying(p->space))
		return p->list.points.count - index;
	if ((is_only_syscall_hook(point) || is_optional(p, point)) && !hooks_trap(p->space))
		return 1;
	if (plan_breakpoint(p, point, &no_breakpoint) == 0)
		report(p, point, SDTRACE_SITE_BREAKPOINT, try_jump ? no_jump.text : NULL);
	else if (p->space->arena.lacks_room)
		return 0;
	else if (address_space_is_dying(p->space))
		return p->list.points.count - index;
	else if (is_shortage(no_breakpoint.code))
		give_up(p, point, &no_breakpoint);
	else if (!is_optional(p, point))
		report(p, point, SDTRACE_SITE_REFUSED, no_breakpoint.text);
	return 1;
}

/* ---- Stages ---- */

/* Whether the rings, the table of return addresses or the hooks need a call in the target. */
static bool hooks_need_thread(const struct planner *p, bool has_syscall_hooks)
{
	const struct address_space *space = p->space;

	if (hooks_trap(space))
		return has_syscall_hooks;
	return (p->list.points.count || has_syscall_hooks) &&
	       (!rings_exist(&space->rings) || space->rings.starts_over ||
		(p->list.has_return_keys && !space->armed.returns.table));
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
	if (list->has_return_keys && !hooks_trap(space))
		return_table_reserve(space, injection, &p->module->extent, true);
	if (has_syscall_hooks)
		patch_points_gather_syscall_hooks(list, injection);
	list->out_of_memory |= !make_rules(p) || (list->only && !respect_others(p)) ||
			       !vec_reserve(&space->armed.patches, list->points.count) ||
			       !vec_reserve(&space->armed.points, list->points.count);
	return true;
}

/* Returns false if it takes a thread to go on. */
static bool take_step(struct planner *p, struct injection *injection)
{
	p->space->arena.lacks_room = false;
	p->builder.injection = injection;
	if (p->stage == STAGE_GATHER) {
		module_resolve(p->space, p->module);
		patch_points_gather(&p->list);
		p->stage = STAGE_HOOKS;
		return true;
	}
	if (p->stage == STAGE_HOOKS) {
		if (add_hooks(p, injection))
			p->stage = STAGE_POINTS;
		return p->stage == STAGE_POINTS;
	}

	size_t served = plan_next(p, p->next_point);

	p->next_point += served;
	return served;
}

struct planner *planner_new(struct address_space *space, struct module *module,
			    const struct code_ranges *only)
{
	struct planner *p = malloc(sizeof(*p));

	if (p)
		*p = (struct planner){.space = space,
				      .module = module,
				      .list = {.space = space, .module = module, .only = only},
				      .builder = {.space = space, .module = module}};
	else
		monitor_out_of_memory(space->monitor);
	return p;
}

enum plan_progress planner_run(struct planner *p, struct injection *injection, uint64_t deadline)
{
	while (!p->list.out_of_memory &&
	       (p->stage != STAGE_POINTS || p->next_point < p->list.points.count)) {
		if (!take_step(p, injection))
			return PLAN_NEEDS_THREAD;
		if (deadline && monotonic_ns() >= deadline)
			return PLAN_PAUSED;
	}
	report_entries(p);
	if (p->list.out_of_memory)
		monitor_out_of_memory(p->space->monitor);
	return p->has_refused_entry && !p->list.out_of_memory ? PLAN_VOID : PLAN_DONE;
}

void planner_free(struct planner *p)
{
	if (!p)
		return;
	vec_each(entry, &p->entries)
		free(entry->reason);
	vec_free(&p->entries);
	patch_points_free(&p->list);
	vec_free(&p->sites);
	vec_free(&p->barriers);
	vec_free(&p->rules.taken);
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
