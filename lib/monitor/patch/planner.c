#include "monitor/patch/planner.h"

#include "base/shortage.h"
#include <sys/syscall.h>

#include "analysis/patch_region.h"
#include "elf/flow.h"
#include "monitor/patch/ifunc_choices.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/process/modules.h"
#include "monitor/ring/rings.h"

struct planner {
	struct address_space *space;
	struct module *module;
	const struct code_ranges *only; /* or NULL */
	struct injection *injection;
	VEC(struct patch_point) points; /* in order of address */
	VEC(uint64_t) sites;		/* their link addresses */
	VEC(uint64_t) barriers;
	struct patch_region_rules rules;
	struct map semaphores;
	struct ifunc_choices choices;
	bool has_read_choices;
	bool has_return_keys;
	bool has_refused_entry; /* along with its loop, and perhaps after it was planned */
	bool out_of_memory;
};

static struct site **sites_of(const struct planner *p, const struct patch_point *point)
{
	return p->space->armed.sites.items + point->first_site;
}

static bool is_to_plan(const struct planner *p, uint64_t link_address)
{
	return module_has(p->module, link_address) &&
	       (!p->only || code_ranges_find(p->only, p->module->load_bias + link_address));
}

static void want_semaphore(struct planner *p, const struct site *site)
{
	uint64_t address = p->module->load_bias + site->spec.semaphore;

	if (site->spec.semaphore && !p->module->is_copy && !map_get(&p->semaphores, address))
		p->out_of_memory |= !map_put(&p->semaphores, address, p) ||
				    !vec_push(&p->space->armed.semaphores, address);
}

/* A kernel backend may have a uprobe of its own on the loader's hook, and sees new files itself. */
static bool only_runs_to_loader(const struct monitor *monitor)
{
	return monitor->assisting && monitor->registry.probes.count == 0;
}

static void report(struct planner *p, const struct patch_point *point,
		   enum sdtrace_mechanism mechanism, const char *reason)
{
	for (uint32_t i = 0; i < point->site_count; i++) {
		struct site *site = sites_of(p, point)[i];

		if (mechanism != SDTRACE_SITE_REFUSED)
			want_semaphore(p, site);
		else if (site->mechanism == SDTRACE_SITE_JUMP ||
			 site->mechanism == SDTRACE_SITE_BREAKPOINT)
			monitor_warn_of_gap(p->space->monitor, address_space_pid(p->space),
					    "a site that was armed is now refused, so its hits are "
					    "not seen: %s",
					    reason);
		p->has_refused_entry |=
			announcer_report(&p->space->monitor->announcer, site, mechanism, reason);
	}
	if (mechanism != SDTRACE_SITE_REFUSED)
		p->out_of_memory |= !vec_push(&p->space->armed.points, *point);
	else if (point->is_loader_hook && !only_runs_to_loader(p->space->monitor))
		monitor_warn_of_gap(
			p->space->monitor, address_space_pid(p->space),
			"the dynamic loader cannot be watched, so files that it loads later "
			"are not "
			"traced: %s",
			reason);
}

/* ---- Spots ---- */

static struct patch_point *point_at(struct planner *p, uint64_t address)
{
	struct patch_point point = {.address = address,
				    .load_bias = p->module->data_bias,
				    .first_site = (uint32_t)p->space->armed.sites.count};
	size_t index = p->points.count;

	while (index > 0 && p->points.items[index - 1].address > address)
		index--;
	if (index > 0 && p->points.items[index - 1].address == address)
		return &p->points.items[index - 1];
	if (!vec_reserve(&p->points, 1))
		return NULL;
	memmove(&p->points.items[index + 1], &p->points.items[index],
		(p->points.count++ - index) * sizeof(point));
	p->points.items[index] = point;
	return &p->points.items[index];
}

static bool gather_site(struct planner *p, struct site *site)
{
	struct module *module = p->module;

	if (!module_has(module, site->spec.link_address) ||
	    !site_is_wanted(p->space->monitor, site))
		return true;
	if (site->spec.flow.resolver && !module->is_copy && !p->has_read_choices) {
		ifunc_choices_read(&p->choices, p->space, module);
		p->has_read_choices = true;
	}
	if (ifunc_choices_rule_out(&p->choices, site))
		return true;
	if (site->probe->raise_only) {
		want_semaphore(p, site);
		announcer_report(&p->space->monitor->announcer, site, SDTRACE_SITE_RAISED, NULL);
		return true;
	}

	struct patch_point *point = point_at(p, module->load_bias + site->spec.link_address);

	if (!point || !vec_push(&p->space->armed.sites, site))
		return false;
	point->site_count++;
	p->has_return_keys |= plan_has_return_key(&site->spec.plan);
	return true;
}

/* In link addresses. */
static bool gather_sites(struct planner *p, uint64_t start, uint64_t end)
{
	const struct site_list *all = &p->module->file->sites;

	for (size_t i = sites_from(all, start);
	     i < all->count && all->items[i]->spec.link_address < end; i++)
		if (!gather_site(p, all->items[i]))
			return false;
	return true;
}

static bool gather_points(struct planner *p)
{
	struct address_space *space = p->space;
	struct module *module = p->module;
	struct patch_point *point;

	if (!p->only && !gather_sites(p, 0, UINT64_MAX))
		return false;
	for (size_t i = 0; p->only && i < p->only->count; i++) {
		const struct code_range *range = &p->only->items[i];

		if (!gather_sites(p, range->start - module->load_bias,
				  range->end - module->load_bias))
			return false;
	}
	if (space->loader.hook && modules_find(space, space->loader.hook) == module &&
	    is_to_plan(p, space->loader.hook - module->load_bias)) {
		point = point_at(p, space->loader.hook);
		if (!point)
			return false;
		point->is_loader_hook = true;
	}
	return true;
}

static bool is_only_syscall_hook(const struct patch_point *point)
{
	return point->syscall_site && !point->site_count;
}

/* Whether hooks on system calls have to be breakpoints, which they otherwise never are. */
static bool hooks_trap(const struct address_space *space)
{
	return !space->monitor->jump_backend || space->no_jumps[0];
}

static bool gather_syscall_hooks(struct planner *p)
{
	/* If its SIGTRAP handler could not be put back, a trap of our own might cost it that. */
	if (hooks_trap(p->space) &&
	    inject_check(p->injection, &(int64_t){SYS_rt_sigaction}, 1, NULL) < 0)
		return true;
	vec_each(site, &syscall_hooks_of(p->space, p->module)->all) {
		if (!is_to_plan(p, site->hook) ||
		    (hooks_trap(p->space) && !syscall_hook_may_trap(site, p->module->file->object)))
			continue;

		struct patch_point *point = point_at(p, p->module->load_bias + site->hook);

		if (!point)
			return false;
		point->syscall_site = site;
	}
	return true;
}

static bool is_in_go_runtime(const struct planner *p, const struct site_spec *site)
{
	return object_is_go(p->module->file->object) &&
	       (!site->function || strncmp(site->function, "runtime.", strlen("runtime.")) == 0);
}

/* NULL if a jump may be tried. */
static const char *why_no_jump(const struct planner *p, const struct patch_point *point)
{
	const struct address_space *space = p->space;

	if (space->no_jumps[0])
		return space->no_jumps;
	if (!space->monitor->jumps && !point->is_loader_hook && !is_only_syscall_hook(point))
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

	vec_each(point, &p->points)
		if (!vec_push(&p->sites, point->address - load_bias) ||
		    (why_no_jump(p, point) && !vec_push(&p->barriers, point->address - load_bias)))
			return false;
	vec_each(barrier, &p->space->barriers)
		if (!vec_push(&p->barriers, *barrier - load_bias))
			return false;
	vec_sort(&p->barriers, compare_u64);
	p->rules = (struct patch_region_rules){.sites = p->sites.items,
					       .site_count = p->sites.count,
					       .barriers = p->barriers.items,
					       .barrier_count = p->barriers.count,
					       .calls_may_move =
						       !p->space->shadow_stack &&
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

	vec_each(range, p->only) {
		for (at = MAX(at, range->start - reach); at < range->end + reach; at++) {
			const struct patch *patch =
				map_get_index(&armed->patch_index, at, &position)
					? &armed->patches.items[position]
					: NULL;

			if (patch && !keep_off(p, at,
					       MAX(patch->end - at,
						   patch->pokes[patch_poke_count(patch) - 1].size)))
				return false;
			if (map_get_index(&armed->hop_index, at, &position) &&
			    !keep_off(p, at, jump))
				return false;
		}
	}
	return true;
}

/* ---- Code ---- */

/* The file's bytes, if the process still has the same. */
static const uint8_t *original_code(const struct planner *p, uint64_t address, size_t size,
				    struct error *err)
{
	uint8_t now[RELOCATED_MAX_ORIGINAL];
	size_t left = 0;
	const uint8_t *code =
		object_bytes(p->module->file->object, address - p->module->load_bias, &left);

	if (code && size <= MIN(left, sizeof(now)) && address >= p->module->extent.start &&
	    address + size <=
		    align_up(p->module->extent.end, p->module->is_copy ? 1 : page_size()) &&
	    address_space_read(p->space, address, now, size) && memcmp(code, now, size) == 0)
		return code;
	error_set(err, EBUSY,
		  "the code there differs from the file's; another tracer may have patched it");
	return NULL;
}

static int decode_run(const struct planner *p, uint64_t start, uint64_t end,
		      struct relocated_block *block, struct error *err)
{
	uint64_t at = start;

	for (block->count = 0; at < end && block->count < RELOCATED_MAX_INSTRUCTIONS;
	     block->count++) {
		size_t left = 0;
		const uint8_t *code =
			object_bytes(p->module->file->object, at - p->module->load_bias, &left);

		if (!code || !decode(p->space->monitor->registry.decoder, code, left, at,
				     &block->instructions[block->count]))
			return fail(err, ENOTSUP, "the instruction there cannot be decoded");
		at += block->instructions[block->count].length;
	}
	return original_code(p, start, at - start, err) ? 0 : -EBUSY;
}

static int make_poke(const struct planner *p, struct poke *poke, uint64_t address, uint8_t size,
		     struct error *err)
{
	const uint8_t *code = original_code(p, address, size, err);

	if (!code)
		return -EBUSY;
	*poke = (struct poke){.address = address, .size = size};
	memcpy(poke->original, code, size);
	return 0;
}

/* A hook is spared the search: nothing reads the number of a system call, or an empty function. */
static int check_unread(const struct planner *p, const struct patch_point *point,
			const struct poke *poke, struct error *err)
{
	struct decoded_file *decoded = &p->module->file->decoded;

	if (!point->site_count ||
	    !decoded_file_is_read(decoded, poke->address - p->module->load_bias, poke->size))
		return 0;
	return decoded->reads.out_of_memory
		       ? fail_memory(err)
		       : fail(err, ENOTSUP, "the program reads the code there as data");
}

static void add_patch(struct planner *p, const struct relocated_block *block, bool is_jump,
		      const struct poke *poke, const struct poke *hop)
{
	const struct instruction *last = &block->instructions[block->count - 1];
	struct patch patch = {.start = block->instructions[0].address,
			      .end = last->address + last->length,
			      .relocated = block->address,
			      .hop = hop ? poke->address : 0,
			      .is_jump = is_jump,
			      .first = block->instructions[0],
			      .pokes = {*poke, hop ? *hop : (struct poke){0}}};

	p->space->armed.patches.items[p->space->armed.patches.count++] = patch;
}

static int check_movable(const struct planner *p, const struct instruction *instruction,
			 struct error *err)
{
	bool is_call = instruction->kind == INSTRUCTION_CALL ||
		       instruction->kind == INSTRUCTION_CALL_INDIRECT;

	if (instruction->kind == INSTRUCTION_BREAKPOINT)
		return fail(err, ENOTSUP, "the instruction there is a breakpoint already");
	if (is_call && p->space->shadow_stack)
		return fail(err, ENOTSUP, "a call cannot be moved under a shadow stack");
	if (object_facts(p->module->file->object)->text_relocations && instruction->length > 4)
		return fail(err, ENOTSUP, "the loader may rewrite the instruction there");
	return 0;
}

static int plan_breakpoint(struct planner *p, const struct patch_point *point, struct error *err)
{
	struct relocated_block block = {0};
	struct poke poke;
	int result = decode_run(p, point->address, point->address + 1, &block, err);

	if (result == 0)
		result = make_poke(p, &poke, point->address, patch_sizes()->breakpoint, err);
	if (result == 0)
		result = check_unread(p, point, &poke, err);
	if (result == 0 &&
	    !instruction_can_emulate(&block.instructions[0], p->space->shadow_stack)) {
		result = check_movable(p, &block.instructions[0], err);
		if (result == 0)
			result = arena_add_relocated(p->space, p->injection, &p->module->extent, 0,
						     &block, err);
	}
	if (result < 0)
		return result;
	patch_breakpoint(poke.code);
	add_patch(p, &block, false, &poke, NULL);
	p->rules.floor = point->address + block.instructions[0].length - p->module->load_bias;
	return 0;
}

static uint64_t gate_of(const struct relocated_block *block, uint64_t address)
{
	for (size_t i = 0; i + 1 < block->body.point_count; i++) {
		const struct relocated_point *point = &block->body.points[i];

		if (point[1].address == address && point[1].passed)
			return block->address + point->offset;
	}
	return 0;
}

static int build_trampoline(struct planner *p, const struct patch_point *point,
			    const struct relocated_block *block, struct trampoline *out,
			    struct error *err)
{
	struct address_space *space = p->space;
	struct chunk *chunk = arena_chunk(&space->arena, block->address);
	AUTO_FREE struct trampoline_probe *probes = calloc(point->site_count + 1, sizeof(*probes));

	*out = (struct trampoline){.address = chunk_next_trampoline(chunk),
				   .site = point->address,
				   .gate = gate_of(block, point->address)};
	if (!probes)
		return fail_memory(err);
	if (!out->gate)
		return fail(err, ENOTSUP, "another site lies inside one of its instructions");
	for (uint32_t i = 0; i < point->site_count; i++)
		probes[i] = (struct trampoline_probe){
			sites_of(p, point)[i]->id, &sites_of(p, point)[i]->spec.plan,
			sites_of(p, point)[i]->filter, &sites_of(p, point)[i]->spec};

	struct syscall_hook hook;

	if (point->syscall_site)
		syscall_hook_describe(space, point, &hook);

	struct trampoline_request request = {
		.runtime_address = out->address,
		.runtime = chunk_runtime(chunk),
		.resume = out->gate + patch_sizes()->jump,
		.site = point->address,
		.load_bias = point->load_bias,
		.return_table = space->armed.tail_calls.table,
		.monitor_pid = (uint32_t)space->monitor->pid,
		.string_size = space->monitor->settings.string_size,
		.stack_start = space->stack_start,
		.use_counter = space->monitor->settings.use_counter,
		.small_stack = object_is_go(p->module->file->object),
		.doorbell = point->is_loader_hook,
		.syscall_hook = point->syscall_site ? &hook : NULL,
		.probes = probes,
		.probe_count = point->site_count,
	};

	rings_describe(&space->rings, &request);
	if (trampoline_build(&request, &chunk->trampolines, &out->map) < 0 ||
	    !chunk_has_room(chunk, 0))
		return fail(err, E2BIG, "its trampoline is too large");
	return 0;
}

/* A guess that errs on the large side; build_trampoline() has the last word. */
static size_t trampoline_room(const struct planner *p, const struct patch_point *points,
			      size_t count)
{
	size_t room = 0;

	for (size_t i = 0; i < count; i++) {
		room += points[i].syscall_site && points[i].syscall_site->number == ANY_CALL ? 6144
											     : 1024;
		for (uint32_t j = 0; j < points[i].site_count; j++) {
			const struct site *site = sites_of(p, &points[i])[j];

			room += (site->spec.plan.stack.size ? 512 : 128) +
				640 * site->spec.plan.field_count +
				(site->filter ? 768 * site->filter->test_count : 0);
		}
	}
	return room;
}

static int plan_trampolines(struct planner *p, const struct patch_point *points, size_t count,
			    const struct relocated_block *block, struct error *err)
{
	struct armed *armed = &p->space->armed;
	struct chunk *chunk = arena_chunk(&p->space->arena, block->address);
	size_t code_before = chunk->trampolines.count;

	if (!vec_reserve(&armed->trampolines, count))
		return fail_memory(err);

	struct trampoline *trampolines = armed->trampolines.items + armed->trampolines.count;

	for (size_t i = 0; i < count; i++) {
		int result = build_trampoline(p, &points[i], block, &trampolines[i], err);

		if (result < 0) {
			chunk->trampolines.count = code_before;
			return result;
		}
	}
	for (size_t i = 0; i < count; i++)
		arena_set_gate(&p->space->arena, trampolines[i].gate, trampolines[i].address);
	armed->trampolines.count += count;
	return 0;
}

/* Returns how many patch points, from `first` on, the jump serves. */
static int plan_jump(struct planner *p, size_t first, struct error *err)
{
	const struct patch_sizes *sizes = patch_sizes();
	const struct patch_point *points = &p->points.items[first];
	uint64_t load_bias = p->module->load_bias;
	const char *reason = why_no_jump(p, points);
	struct poke jump, hop;
	struct patch_region region;
	struct relocated_block block;
	size_t count = 0;

	if (!reason && is_only_syscall_hook(points))
		reason = patch_region_for_hook(&p->rules, points->syscall_site, &region);
	else if (!reason)
		reason = patch_region_find(&p->module->file->decoded, &p->rules,
					   p->sites.items[first], &region);
	if (reason)
		return fail(err, ENOTSUP, "%s", reason);
	while (first + count < p->points.count && p->sites.items[first + count] < region.end)
		count++;

	uint64_t start = load_bias + region.start;
	int result = decode_run(p, start, load_bias + region.end, &block, err);

	if (result == 0)
		result = make_poke(p, &jump, region.hop ? load_bias + region.hop : start,
				   sizes->jump, err);
	if (result == 0)
		result = check_unread(p, points, &jump, err);
	if (result == 0 && region.hop)
		result = make_poke(p, &hop, start, sizes->hop, err);
	if (result == 0)
		result = arena_add_relocated(p->space, p->injection, &p->module->extent,
					     trampoline_room(p, points, count), &block, err);
	if (result == 0)
		result = plan_trampolines(p, points, count, &block, err);
	if (result < 0)
		return result;

	/* To the body, which stays: a program that is moving its code may bring the jump back. */
	patch_jump(jump.code, jump.address, block.address);
	if (region.hop)
		patch_hop(hop.code, start, jump.address);
	add_patch(p, &block, true, &jump, region.hop ? &hop : NULL);
	p->out_of_memory |= !patch_region_take(&p->rules, &region);
	return (int)count;
}

static void give_up(struct planner *p, const struct patch_point *point,
		    const struct error *shortage)
{
	monitor_warn_of(p->space->monitor, address_space_pid(p->space), shortage,
			"some sites are not armed");
	report(p, point, SDTRACE_SITE_REFUSED, shortage->text);
}

/* Such sites only guard against a longjmp, which is not worth a trap or a warning. */
static bool is_optional(const struct planner *p, const struct patch_point *point)
{
	for (uint32_t i = 0; i < point->site_count; i++)
		if (sites_of(p, point)[i]->spec.flow.role != ROLE_CALLER)
			return false;
	return point->site_count && !point->is_loader_hook && !point->syscall_site;
}

/* Returns how many patch points it has dealt with. */
static size_t plan_next(struct planner *p, size_t index)
{
	const struct patch_point *point = &p->points.items[index];
	bool try_jump = p->space->monitor->jump_backend;
	struct error no_jump, no_breakpoint;

	if (p->sites.items[index] < p->rules.floor) {
		report(p, point, SDTRACE_SITE_REFUSED,
		       "it lies inside the instruction of another site");
		return 1;
	}
	if (p->only)
		p->rules.floor =
			MAX(p->rules.floor, code_ranges_find(p->only, point->address)->start -
						    p->module->load_bias);

	int served = try_jump ? plan_jump(p, index, &no_jump) : -ENOTSUP;

	for (int i = 0; i < served; i++)
		report(p, &point[i], SDTRACE_SITE_JUMP, NULL);
	if (served > 0)
		return (size_t)served;
	if ((is_only_syscall_hook(point) || is_optional(p, point)) && !hooks_trap(p->space))
		return 1;
	if (plan_breakpoint(p, point, &no_breakpoint) == 0)
		report(p, point, SDTRACE_SITE_BREAKPOINT, try_jump ? no_jump.text : NULL);
	else if (is_shortage(no_breakpoint.code))
		give_up(p, point, &no_breakpoint);
	else if (!is_optional(p, point))
		report(p, point, SDTRACE_SITE_REFUSED, no_breakpoint.text);
	return 1;
}

bool planner_plan_module(struct address_space *space, struct module *module,
			 const struct code_ranges *only, struct injection *injection)
{
	struct planner p = {.space = space, .only = only, .module = module, .injection = injection};
	struct armed *armed = &space->armed;

	module_resolve(space, module);
	for (size_t i = 0; only && i < armed->semaphores.count; i++)
		p.out_of_memory |= !map_put(&p.semaphores, armed->semaphores.items[i], &p);
	p.out_of_memory |= !gather_points(&p);

	bool has_syscall_hooks = syscall_hooks_of(space, module)->all.count;

	if ((p.points.count || has_syscall_hooks) && space->monitor->jump_backend)
		rings_share(space, injection);
	if (p.has_return_keys && !hooks_trap(space))
		tail_calls_reserve(space, injection, &module->extent, true);
	p.out_of_memory |= has_syscall_hooks && !gather_syscall_hooks(&p);
	p.out_of_memory |= !make_rules(&p) || (only && !respect_others(&p)) ||
			   !vec_reserve(&armed->patches, p.points.count) ||
			   !vec_reserve(&armed->points, p.points.count);
	for (size_t i = 0; !p.out_of_memory && i < p.points.count;)
		i += plan_next(&p, i);
	if (p.out_of_memory)
		space->monitor->channel.failure = -ENOMEM;
	vec_free(&p.points);
	vec_free(&p.sites);
	vec_free(&p.barriers);
	vec_free(&p.rules.taken);
	map_free(&p.semaphores);
	ifunc_choices_free(&p.choices);
	return !p.has_refused_entry;
}
