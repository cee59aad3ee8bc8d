#include "monitor/patch/tripwire_plan.h"

#include <assert.h>
#include <sys/syscall.h>

#include "elf/go.h"
#include "elf/instructions.h"
#include "monitor/patch/module_sites.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/patch/tripwires.h"

/* The spare bytes have room for no more than this. */
#define MOST_POINTS 32

struct point {
	uint64_t link_address;
	const struct syscall_site *call; /* or NULL for a site */
};

struct points {
	struct point items[MOST_POINTS];
	size_t count;
};

bool module_has_wanted_site(const struct address_space *space, const struct module *module)
{
	for (size_t i = 0; module->file && i < module->file->sites.count; i++)
		if (site_is_wanted(space->monitor, module->file->sites.items[i]))
			return true;
	return false;
}

static bool find_region(struct decoded_file *decoded, const struct patch_region_rules *rules,
			const struct point *point, struct patch_region *out)
{
	if (point->call ? patch_region_for_hook(rules, point->call, out)
			: patch_region_find(decoded, rules, point->link_address, out))
		return false;
	return out->start >= rules->floor;
}

static bool is_read(struct decoded_file *decoded, const struct patch_region *region)
{
	return decoded_file_is_read(decoded, region->start, patch_region_poke_size(region)) ||
	       (region->hop && decoded_file_is_read(decoded, region->hop, patch_sizes()->jump));
}

/* A region is only entered at its start, so one tripwire serves all the points in it. */
static bool add_points(struct address_space *space, const struct module *module,
		       struct points *points, bool are_sites)
{
	static_assert(offsetof(struct point, link_address) == 0, "it is the key");
	struct decoded_file *decoded = &module->file->decoded;
	uint64_t addresses[MOST_POINTS], covered = 0;
	struct patch_region_rules rules = {.sites = addresses, .site_count = points->count};
	struct patch_region region;
	bool ok =
		!object_is_go(decoded->object) && !object_facts(decoded->object)->text_relocations;

	qsort(points->items, points->count, sizeof(struct point), compare_u64);
	for (size_t i = 0; i < points->count; i++)
		addresses[i] = points->items[i].link_address;
	for (size_t i = 0; ok && i < points->count; i++) {
		const struct point *point = &points->items[i];

		if (point->link_address < covered)
			continue;
		ok = find_region(decoded, &rules, point, &region) &&
		     !(are_sites && !point->call && is_read(decoded, &region)) &&
		     patch_region_take(&rules, &region) && tripwires_add(space, module, &region);
		covered = ok ? region.end : 0;
	}
	vec_free(&rules.taken);
	return ok;
}

/* ---- In the loader ---- */

static bool is_thread_setup(int64_t number)
{
	return number == SYS_set_tid_address;
}

/* Leaves *out empty unless there is exactly one such call. */
static void find_thread_setup(const struct decoded_file *decoded, struct syscall_site *out)
{
	struct syscall_sites found = {0};

	if (syscall_sites_find(&found, decoded->object, decoded->decoder, is_thread_setup)) {
		vec_keep(call, &found.all, is_thread_setup(call->number));
		if (found.all.count == 1)
			*out = found.all.items[0];
	}
	vec_free(&found.all);
}

bool tripwire_at_thread_setup(struct address_space *space, const struct module *loader)
{
	struct youth_notes *notes = &loader->file->youth;
	const struct syscall_site *call = &notes->thread_setup;

	if (!notes->is_examined)
		find_thread_setup(&loader->file->decoded, &notes->thread_setup);
	notes->is_examined = true;
	return call->hook &&
	       add_points(space, loader, &(struct points){{{call->hook, call}}, 1}, false);
}

/*
 * The entry code has no unwind entry to give its bounds. But it runs once, from top to bottom, so
 * the instructions that follow its first call can be replaced.
 */
static bool region_after_first_call(const struct decoded_file *decoded, struct patch_region *out)
{
	struct instruction instruction;

	*out = (struct patch_region){.end = object_facts(decoded->object)->entry};
	while (!out->start || out->end - out->start < patch_sizes()->jump) {
		if (!decode_in_file(decoded->decoder, decoded->object, out->end, &instruction))
			return false;
		out->end += instruction.length;
		if (instruction.kind == INSTRUCTION_CALL && !out->start)
			out->start = out->end;
		else if (instruction.kind != INSTRUCTION_PLAIN &&
			 instruction.kind != INSTRUCTION_NOP)
			return false;
	}
	return true;
}

bool tripwire_before_constructors(struct address_space *space, const struct module *loader)
{
	struct patch_region region;

	return region_after_first_call(&loader->file->decoded, &region) &&
	       tripwires_add(space, loader, &region);
}

/* ---- On sites ---- */

static bool add_point(struct points *points, uint64_t link_address, const struct syscall_site *call)
{
	if (points->count == MOST_POINTS)
		return false;
	points->items[points->count++] = (struct point){link_address, call};
	return true;
}

/* A site that has been a jump elsewhere has been announced as one, and needs nothing but a patch.
 */
static bool can_have_tripwire(const struct site *site)
{
	return site->mechanism == SDTRACE_SITE_JUMP && !site->spec.semaphore &&
	       !site->spec.flow.resolver;
}

/* Only the loader has hooks on close(), which it calls for each file that it loads. */
static bool may_lead_to_filter(const struct syscall_site *call)
{
	return call->number == ANY_CALL || call->number == SYS_seccomp ||
	       call->number == SYS_prctl || call->number == SYS_close;
}

static bool add_in_module(struct address_space *space, const struct module *module)
{
	struct points points = {0};

	vec_each(site, &module->file->sites)
		if (site_is_wanted(space->monitor, *site) &&
		    !(can_have_tripwire(*site) &&
		      add_point(&points, (*site)->spec.link_address, NULL)))
			return false;
	vec_each(call, &syscall_hooks_of(space, module)->all)
		if (may_lead_to_filter(call) && !add_point(&points, call->hook, call))
			return false;
	return !points.count || add_points(space, module, &points, true);
}

bool tripwires_at_sites(struct address_space *space)
{
	bool has_any = false;

	vec_each(module, &space->modules)
		has_any |= module_has_wanted_site(space, module);
	vec_each(module, &space->modules)
		if (has_any && module->file && !add_in_module(space, module))
			return false;
	return true;
}
