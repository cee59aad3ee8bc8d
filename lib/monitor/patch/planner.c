#include "monitor/patch/planner.h"

#include "analysis/patch_group.h"
#include "base/shortage.h"
#include "elf/go.h"
#include "elf/instructions.h"
#include "monitor/patch/code_reader.h"
#include "monitor/patch/layout.h"
#include "monitor/patch/module_sites.h"
#include "monitor/patch/patch_build.h"
#include "monitor/patch/patch_points.h"
#include "monitor/patch/resume_points.h"
#include "monitor/patch/return_table.h"
#include "monitor/patch/stack_room.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/patch/ties.h"
#include "monitor/ring/ring_setup.h"

/* How an entry has been planned. The host hears of it once no branch back to it can be refused. */
struct planned_entry {
	struct site *site;
	enum sdtrace_mechanism mechanism;
	char *reason;
};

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
	VEC(uint64_t) sites; /* the link address of each patch point */
	VEC(uint64_t) barriers;
	VEC(uint64_t) resume_points;
	struct patch_region_rules rules;
	VEC(struct cramped_point) cramped;
	VEC(struct planned_entry) entries;
	bool has_refused_entry; /* its loop was refused, perhaps after the entry was planned */
};

static struct site **sites_of(const struct planner *p, const struct patch_point *point)
{
	return armed_sites_of(&p->space->armed, point);
}

/* Sites lie all over the heap, so those of a later point are fetched ahead. */
static ALWAYS_INLINE void prefetch_sites(const struct planner *p, const struct patch_point *point)
{
	point = vec_ahead(&p->list.points, (size_t)(point - p->list.points.items));
	for (uint32_t i = 0; i < point->site_count; i++)
		site_prefetch(sites_of(p, point)[i]);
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
	if (stack_room_at(p->module, point) == STACK_ROOM_NONE)
		return "a goroutine may have no room on its stack there for a trampoline";
	for (uint32_t i = 0; !point->is_loader_hook && i < point->site_count; i++)
		if (!trampoline_can_fetch(&sites_of(p, point)[i]->spec.plan))
			return "only a stopped thread shows a register that a field needs";
	return NULL;
}

/*
 * Go resumes a function at a call after a panic, and at any instruction after preempting it. Should
 * the monitor die, it could also preempt a goroutine at the jump of a hop, where its tables are
 * wrong.
 */
static bool make_rules(struct planner *p)
{
	bool is_go = object_is_go(p->module->file->object);
	uint64_t load_bias = p->module->load_bias;

	vec_each(point, &p->list.points) {
		prefetch_sites(p, point);
		if (!vec_push(&p->sites, point->address - load_bias) ||
		    (why_no_jump(p, point) && !vec_push(&p->barriers, point->address - load_bias)))
			return false;
	}
	vec_each(barrier, &p->space->limits.barriers)
		if (!vec_push(&p->barriers, *barrier - load_bias))
			return false;
	vec_each(point, &p->space->armed.resume_points)
		if (code_range_has(&p->module->extent, *point) &&
		    !vec_push(&p->resume_points, *point - load_bias))
			return false;
	vec_sort(&p->barriers, compare_u64);
	p->rules = (struct patch_region_rules){
		.sites = p->sites.items,
		.site_count = p->sites.count,
		.barriers = p->barriers.items,
		.barrier_count = p->barriers.count,
		.resume_points = p->resume_points.items,
		.resume_point_count = p->resume_points.count,
		.hops_forbidden = is_go,
		.calls_may_move =
			!p->space->limits.shadow_stack && (!is_go || patch_sizes()->jump_fits_all),
		.entered_anywhere = is_go && !p->module->fresh &&
				    !resume_points_can_be_found(p->space, p->module)};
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

/* Returns NULL, or why the patch point has no patch region. */
static const char *find_region(struct planner *p, size_t index, struct patch_region *out)
{
	const struct patch_point *point = &p->list.points.items[index];

	if (is_only_syscall_hook(point))
		return patch_region_for_hook(&p->rules, point->syscall_site, out);
	return patch_region_find(&p->module->file->decoded, &p->rules, p->sites.items[index], out);
}

/* How many patch points, from `first` on, lie in a region. */
static size_t points_in(const struct planner *p, size_t first, const struct patch_region *region)
{
	size_t end = first;

	while (end < p->sites.count && p->sites.items[end] < region->end)
		end++;
	return end - first;
}

static void report_jumps(struct planner *p, size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		report(p, &p->list.points.items[i], SDTRACE_SITE_JUMP, NULL);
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
		p->rules.floor = point->address + (uint64_t)length - p->module->load_bias;
		report(p, point, SDTRACE_SITE_BREAKPOINT, why_no_jump);
	} else if (p->space->code_reader->needs_stop) {
		return 0;
	} else if (ends_with_process(p)) {
		return 1;
	} else if (is_shortage(err.code)) {
		give_up(p, point, &err);
	} else if (!is_optional(p, point)) {
		report(p, point, SDTRACE_SITE_REFUSED, err.text);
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
	    !decode_in_file(decoded->decoder, decoded->object, p->sites.items[index], &instruction))
		return plan_breakpoint(p, point, reason);
	p->rules.floor = instruction.address + instruction.length;
	p->list.out_of_memory |= !vec_push(&p->cramped, (struct cramped_point){index, reason});
	return 1;
}

static size_t plan_point(struct planner *p, size_t index)
{
	const struct patch_point *point = &p->list.points.items[index];
	struct patch_region region;
	struct error err;

	prefetch_sites(p, point);
	if (p->sites.items[index] < p->rules.floor) {
		report(p, point, SDTRACE_SITE_REFUSED,
		       "it lies inside the instruction of another site");
		return 1;
	}
	if (p->list.only)
		p->rules.floor =
			MAX(p->rules.floor, code_ranges_find(p->list.only, point->address)->start -
						    p->module->load_bias);
	if (!p->space->monitor->mode.jump_backend)
		return plan_breakpoint(p, point, NULL);

	const char *reason = why_no_jump(p, point);

	if (reason)
		return plan_breakpoint(p, point, reason);
	reason = find_region(p, index, &region);
	if (reason)
		return put_off(p, index, reason);

	size_t count = points_in(p, index, &region);

	if (patch_build_jump(&p->builder, &region, point, count, &err) == 0) {
		p->list.out_of_memory |= !patch_region_take(&p->rules, &region);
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

static size_t first_point_from(const struct planner *p, uint64_t link_address)
{
	size_t low = 0, high = p->sites.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (p->sites.items[middle] < link_address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A region serves any other cramped points that lie in it. */
static bool build_in_group(struct planner *p, const struct patch_group *group,
			   const struct patch_region *region)
{
	size_t first = first_point_from(p, region->start), count = points_in(p, first, region);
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
	struct patch_region_rules rules = p->rules;
	struct patch_group group;

	rules.layout = &layout;
	index_patches(p);
	p->list.out_of_memory |=
		!vec_reserve(&p->space->armed.patches, GROUP_MOST_REGIONS + p->cramped.count);
	if (p->list.out_of_memory || is_served(p, cramped) ||
	    !patch_group_find(&p->module->file->decoded, &rules, p->sites.items[cramped->index],
			      &group))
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
	return true;
}

static void begin_points(struct planner *p)
{
	struct point_list *list = &p->list;
	struct armed *armed = &p->space->armed;

	list->out_of_memory |= !make_rules(p) || (list->only && !respect_others(p)) ||
			       !armed_reserve(armed, list->points.count);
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
				      .builder = {.space = space, .module = module}};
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
	vec_free(&p->resume_points);
	vec_free(&p->cramped);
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
