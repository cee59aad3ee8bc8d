#include "monitor/patches.h"

#include "base/shortage.h"
#include <sys/syscall.h>

#include "monitor/call_hooks.h"
#include "monitor/choices.h"
#include "monitor/modules.h"
#include "monitor/rings.h"
#include "monitor/window.h"
#include "object/flow.h"

struct planner {
	struct space *space;
	struct module *module;
	const struct code_ranges *only; /* or NULL */
	struct injection *injection;
	struct catalog *catalog;
	VEC(struct spot) spots; /* in order of address */
	VEC(uint64_t) sites;	/* their link addresses */
	VEC(uint64_t) barriers;
	struct window_rules rules;
	struct map semaphores;
	struct choices choices;
	bool has_read_choices;
	bool has_return_keys;
	bool out_of_memory;
};

static struct binding **bindings_of(const struct planner *p, const struct spot *spot)
{
	return p->space->armed.bindings.items + spot->first_binding;
}

static bool is_to_plan(const struct planner *p, uint64_t link_address)
{
	return module_has(p->module, link_address) &&
	       (!p->only || code_ranges_find(p->only, p->module->load_bias + link_address));
}

static void want_semaphore(struct planner *p, const struct binding *binding)
{
	uint64_t address = p->module->load_bias + binding->site.semaphore;

	if (binding->site.semaphore && !p->module->is_copy && !map_get(&p->semaphores, address))
		p->out_of_memory |= !map_put(&p->semaphores, address, p) ||
				    !vec_push(&p->space->armed.semaphores, address);
}

/* A kernel backend may have a uprobe of its own on the loader's hook, and sees new files itself. */
static bool only_escorts(const struct monitor *monitor)
{
	return monitor->assisting && monitor->catalog.watches.count == 0;
}

static void report(struct planner *p, const struct spot *spot, enum sdtrace_mechanism mechanism,
		   const char *reason)
{
	for (uint32_t i = 0; i < spot->binding_count; i++) {
		struct binding *binding = bindings_of(p, spot)[i];

		if (mechanism != SDTRACE_SITE_REFUSED)
			want_semaphore(p, binding);
		else if (binding->mechanism == SDTRACE_SITE_JUMP ||
			 binding->mechanism == SDTRACE_SITE_BREAKPOINT)
			monitor_warn_of_gap(p->space->monitor, space_pid(p->space),
					    "a site that was armed is now refused, so its hits are "
					    "not seen: %s",
					    reason);
		catalog_report(p->catalog, binding, mechanism, reason);
	}
	if (mechanism != SDTRACE_SITE_REFUSED)
		p->out_of_memory |= !vec_push(&p->space->armed.spots, *spot);
	else if (spot->is_hook && !only_escorts(p->space->monitor))
		monitor_warn_of_gap(
			p->space->monitor, space_pid(p->space),
			"the dynamic loader cannot be watched, so files that it loads later "
			"are not "
			"traced: %s",
			reason);
}

/* ---- Spots ---- */

static struct spot *spot_at(struct planner *p, uint64_t address)
{
	struct spot spot = {.address = address,
			    .load_bias = p->module->data_bias,
			    .first_binding = (uint32_t)p->space->armed.bindings.count};
	size_t index = p->spots.count;

	while (index > 0 && p->spots.items[index - 1].address > address)
		index--;
	if (index > 0 && p->spots.items[index - 1].address == address)
		return &p->spots.items[index - 1];
	if (!vec_reserve(&p->spots, 1))
		return NULL;
	memmove(&p->spots.items[index + 1], &p->spots.items[index],
		(p->spots.count++ - index) * sizeof(spot));
	p->spots.items[index] = spot;
	return &p->spots.items[index];
}

static bool gather_binding(struct planner *p, struct binding *binding)
{
	struct module *module = p->module;

	if (!module_has(module, binding->site.link_address) ||
	    !binding_is_wanted(p->space->monitor, binding))
		return true;
	if (binding->site.flow.resolver && !module->is_copy && !p->has_read_choices) {
		choices_read(&p->choices, p->space, module);
		p->has_read_choices = true;
	}
	if (choices_rule_out(&p->choices, binding))
		return true;
	if (binding->watch->raise_only) {
		want_semaphore(p, binding);
		catalog_report(p->catalog, binding, SDTRACE_SITE_RAISED, NULL);
		return true;
	}

	struct spot *spot = spot_at(p, module->load_bias + binding->site.link_address);

	if (!spot || !vec_push(&p->space->armed.bindings, binding))
		return false;
	spot->binding_count++;
	p->has_return_keys |= plan_has_return_key(&binding->site.plan);
	return true;
}

/* In link addresses. */
static bool gather_bindings(struct planner *p, uint64_t start, uint64_t end)
{
	const struct binding_list *all = &p->module->file->bindings;

	for (size_t i = bindings_from(all, start);
	     i < all->count && all->items[i]->site.link_address < end; i++)
		if (!gather_binding(p, all->items[i]))
			return false;
	return true;
}

static bool gather_spots(struct planner *p)
{
	struct space *space = p->space;
	struct module *module = p->module;
	struct spot *spot;

	if (!p->only && !gather_bindings(p, 0, UINT64_MAX))
		return false;
	for (size_t i = 0; p->only && i < p->only->count; i++) {
		const struct code_range *range = &p->only->items[i];

		if (!gather_bindings(p, range->start - module->load_bias,
				     range->end - module->load_bias))
			return false;
	}
	if (space->loader.hook && modules_find(space, space->loader.hook) == module &&
	    is_to_plan(p, space->loader.hook - module->load_bias)) {
		spot = spot_at(p, space->loader.hook);
		if (!spot)
			return false;
		spot->is_hook = true;
	}
	return true;
}

static bool is_only_call_hook(const struct spot *spot)
{
	return spot->call_site && !spot->binding_count;
}

/* Whether hooks on system calls have to be breakpoints, which they otherwise never are. */
static bool hooks_trap(const struct space *space)
{
	return !space->monitor->jump_backend || space->no_jumps[0];
}

static bool gather_call_hooks(struct planner *p)
{
	/* If its SIGTRAP handler could not be put back, a trap of our own might cost it that. */
	if (hooks_trap(p->space) &&
	    inject_check(p->injection, &(int64_t){SYS_rt_sigaction}, 1, NULL) < 0)
		return true;
	vec_each(site, &call_hooks_of(p->space, p->module)->all) {
		if (!is_to_plan(p, site->hook) ||
		    (hooks_trap(p->space) && !call_hook_may_trap(site, p->module->file->object)))
			continue;

		struct spot *spot = spot_at(p, p->module->load_bias + site->hook);

		if (!spot)
			return false;
		spot->call_site = site;
	}
	return true;
}

static bool is_in_go_runtime(const struct planner *p, const struct site *site)
{
	return object_is_go(p->module->file->object) &&
	       (!site->function || strncmp(site->function, "runtime.", strlen("runtime.")) == 0);
}

/* NULL if a jump may be tried. */
static const char *why_no_jump(const struct planner *p, const struct spot *spot)
{
	const struct space *space = p->space;

	if (space->no_jumps[0])
		return space->no_jumps;
	if (!space->monitor->jumps && !spot->is_hook && !is_only_call_hook(spot))
		return "jumps are switched off";
	if (object_facts(p->module->file->object)->text_relocations)
		return "the loader rewrites this file's code";
	if (spot->binding_count && is_in_go_runtime(p, &bindings_of(p, spot)[0]->site))
		return "Go's runtime may have no room on its stack for a trampoline";
	for (uint32_t i = 0; !spot->is_hook && i < spot->binding_count; i++)
		if (!capture_can_fetch(&bindings_of(p, spot)[i]->site.plan))
			return "only a stopped thread shows a register that a field needs";
	return NULL;
}

/* Go resumes a function at a call after a panic, and at any instruction after preempting it. */
static bool make_rules(struct planner *p)
{
	bool is_go = object_is_go(p->module->file->object);
	uint64_t load_bias = p->module->load_bias;

	vec_each(spot, &p->spots)
		if (!vec_push(&p->sites, spot->address - load_bias) ||
		    (why_no_jump(p, spot) && !vec_push(&p->barriers, spot->address - load_bias)))
			return false;
	vec_each(barrier, &p->space->barriers)
		if (!vec_push(&p->barriers, *barrier - load_bias))
			return false;
	vec_sort(&p->barriers, compare_u64);
	p->rules = (struct window_rules){.sites = p->sites.items,
					 .site_count = p->sites.count,
					 .barriers = p->barriers.items,
					 .barrier_count = p->barriers.count,
					 .calls_may_move = !p->space->shadow_stack &&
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
		 reach = 2 * (uint64_t)patch_sizes()->hop_reach + BODY_MAX_ORIGINAL;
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
	uint8_t now[BODY_MAX_ORIGINAL];
	size_t left = 0;
	const uint8_t *code =
		object_bytes(p->module->file->object, address - p->module->load_bias, &left);

	if (code && size <= MIN(left, sizeof(now)) && address >= p->module->extent.start &&
	    address + size <=
		    align_up(p->module->extent.end, p->module->is_copy ? 1 : page_size()) &&
	    space_read(p->space, address, now, size) && memcmp(code, now, size) == 0)
		return code;
	error_set(err, EBUSY,
		  "the code there differs from the file's; another tracer may have patched it");
	return NULL;
}

static int decode_run(const struct planner *p, uint64_t start, uint64_t end, struct moved *moved,
		      struct error *err)
{
	uint64_t at = start;

	for (moved->count = 0; at < end && moved->count < BODY_MAX_INSTRUCTIONS; moved->count++) {
		size_t left = 0;
		const uint8_t *code =
			object_bytes(p->module->file->object, at - p->module->load_bias, &left);

		if (!code || !decode(p->catalog->decoder, code, left, at,
				     &moved->instructions[moved->count]))
			return fail(err, ENOTSUP, "the instruction there cannot be decoded");
		at += moved->instructions[moved->count].length;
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
static int check_unread(const struct planner *p, const struct spot *spot, const struct poke *poke,
			struct error *err)
{
	struct shapes *shapes = &p->module->file->shapes;

	if (!spot->binding_count ||
	    !shapes_are_read(shapes, poke->address - p->module->load_bias, poke->size))
		return 0;
	return shapes->reads.out_of_memory
		       ? fail_memory(err)
		       : fail(err, ENOTSUP, "the program reads the code there as data");
}

static void add_patch(struct planner *p, const struct moved *moved, bool is_jump,
		      const struct poke *poke, const struct poke *hop)
{
	const struct instruction *last = &moved->instructions[moved->count - 1];
	struct patch patch = {.start = moved->instructions[0].address,
			      .end = last->address + last->length,
			      .body = moved->address,
			      .hop = hop ? poke->address : 0,
			      .is_jump = is_jump,
			      .first = moved->instructions[0],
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

static int plan_breakpoint(struct planner *p, const struct spot *spot, struct error *err)
{
	struct moved moved = {0};
	struct poke poke;
	int result = decode_run(p, spot->address, spot->address + 1, &moved, err);

	if (result == 0)
		result = make_poke(p, &poke, spot->address, patch_sizes()->breakpoint, err);
	if (result == 0)
		result = check_unread(p, spot, &poke, err);
	if (result == 0 &&
	    !instruction_can_emulate(&moved.instructions[0], p->space->shadow_stack)) {
		result = check_movable(p, &moved.instructions[0], err);
		if (result == 0)
			result = arena_add_body(p->space, p->injection, &p->module->extent, 0,
						&moved, err);
	}
	if (result < 0)
		return result;
	patch_breakpoint(poke.code);
	add_patch(p, &moved, false, &poke, NULL);
	p->rules.floor = spot->address + moved.instructions[0].length - p->module->load_bias;
	return 0;
}

static uint64_t gate_of(const struct moved *moved, uint64_t address)
{
	for (size_t i = 0; i + 1 < moved->body.point_count; i++) {
		const struct body_point *point = &moved->body.points[i];

		if (point[1].address == address && point[1].passed)
			return moved->address + point->offset;
	}
	return 0;
}

static int build_capture(struct planner *p, const struct spot *spot, const struct moved *moved,
			 struct capture *out, struct error *err)
{
	struct space *space = p->space;
	struct chunk *chunk = arena_chunk(&space->arena, moved->address);
	AUTO_FREE struct capture_probe *probes = calloc(spot->binding_count + 1, sizeof(*probes));

	*out = (struct capture){.address = chunk_next_capture(chunk),
				.site = spot->address,
				.gate = gate_of(moved, spot->address)};
	if (!probes)
		return fail_memory(err);
	if (!out->gate)
		return fail(err, ENOTSUP, "another site lies inside one of its instructions");
	for (uint32_t i = 0; i < spot->binding_count; i++)
		probes[i] = (struct capture_probe){
			bindings_of(p, spot)[i]->id, &bindings_of(p, spot)[i]->site.plan,
			bindings_of(p, spot)[i]->filter, &bindings_of(p, spot)[i]->site};

	struct call_hook hook;

	if (spot->call_site)
		call_hook_describe(space, spot, &hook);

	struct capture_request request = {
		.runtime_address = out->address,
		.resident = chunk_resident(chunk),
		.resume = out->gate + patch_sizes()->jump,
		.site = spot->address,
		.load_bias = spot->load_bias,
		.return_table = space->armed.tail_calls.table,
		.monitor_pid = (uint32_t)space->monitor->pid,
		.string_size = space->monitor->settings.string_size,
		.stack_start = space->stack_start,
		.use_counter = space->monitor->settings.use_counter,
		.small_stack = object_is_go(p->module->file->object),
		.doorbell = spot->is_hook,
		.call_hook = spot->call_site ? &hook : NULL,
		.probes = probes,
		.probe_count = spot->binding_count,
	};

	rings_describe(&space->rings, &request);
	if (capture_build(&request, &chunk->captures, &out->map) < 0 || !chunk_has_room(chunk, 0))
		return fail(err, E2BIG, "its trampoline is too large");
	return 0;
}

/* A guess that errs on the large side; build_capture() has the last word. */
static size_t capture_room(const struct planner *p, const struct spot *spots, size_t count)
{
	size_t room = 0;

	for (size_t i = 0; i < count; i++) {
		room += spots[i].call_site && spots[i].call_site->number == ANY_CALL ? 6144 : 1024;
		for (uint32_t j = 0; j < spots[i].binding_count; j++) {
			const struct binding *binding = bindings_of(p, &spots[i])[j];

			room += (binding->site.plan.stack.size ? 512 : 128) +
				640 * binding->site.plan.field_count +
				(binding->filter ? 768 * binding->filter->test_count : 0);
		}
	}
	return room;
}

static int plan_captures(struct planner *p, const struct spot *spots, size_t count,
			 const struct moved *moved, struct error *err)
{
	struct armed *armed = &p->space->armed;
	struct chunk *chunk = arena_chunk(&p->space->arena, moved->address);
	size_t code_before = chunk->captures.count;

	if (!vec_reserve(&armed->captures, count))
		return fail_memory(err);

	struct capture *captures = armed->captures.items + armed->captures.count;

	for (size_t i = 0; i < count; i++) {
		int result = build_capture(p, &spots[i], moved, &captures[i], err);

		if (result < 0) {
			chunk->captures.count = code_before;
			return result;
		}
	}
	for (size_t i = 0; i < count; i++)
		arena_set_gate(&p->space->arena, captures[i].gate, captures[i].address);
	armed->captures.count += count;
	return 0;
}

/* Returns how many spots, from `first` on, the jump serves. */
static int plan_jump(struct planner *p, size_t first, struct error *err)
{
	const struct patch_sizes *sizes = patch_sizes();
	const struct spot *spots = &p->spots.items[first];
	uint64_t load_bias = p->module->load_bias;
	const char *reason = why_no_jump(p, spots);
	struct poke jump, hop;
	struct window window;
	struct moved moved;
	size_t count = 0;

	if (!reason && is_only_call_hook(spots))
		reason = window_for_hook(&p->rules, spots->call_site, &window);
	else if (!reason)
		reason = window_find(&p->module->file->shapes, &p->rules, p->sites.items[first],
				     &window);
	if (reason)
		return fail(err, ENOTSUP, "%s", reason);
	while (first + count < p->spots.count && p->sites.items[first + count] < window.end)
		count++;

	uint64_t start = load_bias + window.start;
	int result = decode_run(p, start, load_bias + window.end, &moved, err);

	if (result == 0)
		result = make_poke(p, &jump, window.hop ? load_bias + window.hop : start,
				   sizes->jump, err);
	if (result == 0)
		result = check_unread(p, spots, &jump, err);
	if (result == 0 && window.hop)
		result = make_poke(p, &hop, start, sizes->hop, err);
	if (result == 0)
		result = arena_add_body(p->space, p->injection, &p->module->extent,
					capture_room(p, spots, count), &moved, err);
	if (result == 0)
		result = plan_captures(p, spots, count, &moved, err);
	if (result < 0)
		return result;

	/* To the body, which stays: a program that is moving its code may bring the jump back. */
	patch_jump(jump.code, jump.address, moved.address);
	if (window.hop)
		patch_hop(hop.code, start, jump.address);
	add_patch(p, &moved, true, &jump, window.hop ? &hop : NULL);
	p->out_of_memory |= !window_take(&p->rules, &window);
	return (int)count;
}

static void give_up(struct planner *p, const struct spot *spot, const struct error *shortage)
{
	monitor_warn_of(p->space->monitor, space_pid(p->space), shortage,
			"some sites are not armed");
	report(p, spot, SDTRACE_SITE_REFUSED, shortage->text);
}

/* Such sites only guard against a longjmp, which is not worth a trap or a warning. */
static bool is_optional(const struct planner *p, const struct spot *spot)
{
	for (uint32_t i = 0; i < spot->binding_count; i++)
		if (bindings_of(p, spot)[i]->site.flow.role != ROLE_CALLER)
			return false;
	return spot->binding_count && !spot->is_hook && !spot->call_site;
}

/* Returns how many spots it has dealt with. */
static size_t plan_next(struct planner *p, size_t index)
{
	const struct spot *spot = &p->spots.items[index];
	bool try_jump = p->space->monitor->jump_backend;
	struct error no_jump, no_breakpoint;

	if (p->sites.items[index] < p->rules.floor) {
		report(p, spot, SDTRACE_SITE_REFUSED,
		       "it lies inside the instruction of another site");
		return 1;
	}
	if (p->only)
		p->rules.floor =
			MAX(p->rules.floor,
			    code_ranges_find(p->only, spot->address)->start - p->module->load_bias);

	int served = try_jump ? plan_jump(p, index, &no_jump) : -ENOTSUP;

	for (int i = 0; i < served; i++)
		report(p, &spot[i], SDTRACE_SITE_JUMP, NULL);
	if (served > 0)
		return (size_t)served;
	if ((is_only_call_hook(spot) || is_optional(p, spot)) && !hooks_trap(p->space))
		return 1;
	if (plan_breakpoint(p, spot, &no_breakpoint) == 0)
		report(p, spot, SDTRACE_SITE_BREAKPOINT, try_jump ? no_jump.text : NULL);
	else if (is_shortage(no_breakpoint.code))
		give_up(p, spot, &no_breakpoint);
	else if (!is_optional(p, spot))
		report(p, spot, SDTRACE_SITE_REFUSED, no_breakpoint.text);
	return 1;
}

void patches_plan(struct space *space, struct module *module, const struct code_ranges *only,
		  struct injection *injection)
{
	struct planner p = {.space = space,
			    .only = only,
			    .module = module,
			    .injection = injection,
			    .catalog = &space->monitor->catalog};
	struct armed *armed = &space->armed;

	module_resolve(space, module);
	for (size_t i = 0; only && i < armed->semaphores.count; i++)
		p.out_of_memory |= !map_put(&p.semaphores, armed->semaphores.items[i], &p);
	p.out_of_memory |= !gather_spots(&p);

	bool has_call_hooks = call_hooks_of(space, module)->all.count;

	if ((p.spots.count || has_call_hooks) && space->monitor->jump_backend)
		rings_share(space, injection);
	if (p.has_return_keys && !hooks_trap(space))
		tail_calls_reserve(space, injection, &module->extent, true);
	p.out_of_memory |= has_call_hooks && !gather_call_hooks(&p);
	p.out_of_memory |= !make_rules(&p) || (only && !respect_others(&p)) ||
			   !vec_reserve(&armed->patches, p.spots.count) ||
			   !vec_reserve(&armed->spots, p.spots.count);
	for (size_t i = 0; !p.out_of_memory && i < p.spots.count;)
		i += plan_next(&p, i);
	if (p.out_of_memory)
		space->monitor->channel.failure = -ENOMEM;
	vec_free(&p.spots);
	vec_free(&p.sites);
	vec_free(&p.barriers);
	vec_free(&p.rules.taken);
	map_free(&p.semaphores);
	choices_free(&p.choices);
}
