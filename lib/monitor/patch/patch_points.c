#include "monitor/patch/patch_points.h"

#include <sys/syscall.h>

#include "monitor/patch/module_sites.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/signal/rescue_area.h"
#include "resolve/file_sites.h"

static bool is_to_plan(const struct point_list *list, uint64_t link_address)
{
	return module_has(list->module, link_address) &&
	       (!list->only ||
		code_ranges_find(list->only, list->module->load_bias + link_address));
}

void patch_points_want_semaphore(struct point_list *list, const struct site *site)
{
	uint64_t address = list->module->load_bias + site->spec.semaphore;

	if (site->spec.semaphore && !list->module->is_copy && !map_get(&list->semaphores, address))
		list->out_of_memory |= !map_put(&list->semaphores, address, list) ||
				       !vec_push(&list->space->armed.semaphores, address);
}

static struct patch_point *point_at(struct point_list *list, uint64_t address)
{
	struct patch_point point = {.address = address,
				    .load_bias = list->module->data_bias,
				    .first_site = (uint32_t)list->space->armed.sites.count};
	size_t index = list->points.count;

	while (index > 0 && list->points.items[index - 1].address > address)
		index--;
	if (index > 0 && list->points.items[index - 1].address == address)
		return &list->points.items[index - 1];
	if (!vec_reserve(&list->points, 1))
		return NULL;
	memmove(&list->points.items[index + 1], &list->points.items[index],
		(list->points.count++ - index) * sizeof(point));
	list->points.items[index] = point;
	return &list->points.items[index];
}

static bool gather_site(struct point_list *list, struct site *site)
{
	struct module *module = list->module;

	if (!module_has(module, site->spec.link_address) ||
	    !site_is_wanted(list->space->monitor, site) ||
	    map_get(&list->space->limits.refused_entries, site->id))
		return true;
	if (site->spec.flow.resolver && !module->is_copy && !list->has_read_choices) {
		ifunc_choices_read(&list->choices, list->space, module);
		list->has_read_choices = true;
	}
	if (ifunc_choices_rule_out(&list->choices, site))
		return true;
	if (site->probe->raise_only) {
		patch_points_want_semaphore(list, site);
		announcer_report(&list->space->monitor->announcer, site, SDTRACE_SITE_RAISED, NULL);
		return true;
	}

	struct patch_point *point = point_at(list, module->load_bias + site->spec.link_address);

	if (!point || !vec_push(&list->space->armed.sites, site))
		return false;
	point->site_count++;
	list->needs |= plan_program(&site->spec.plan)->counts.needs |
		       (site->span_rule ? NEEDS_SAVED_VALUES : 0);
	return true;
}

/* `start` and `end` are link addresses. */
static bool gather_sites(struct point_list *list, uint64_t start, uint64_t end)
{
	const struct site_list *all = &list->module->file->sites;

	for (size_t i = sites_from(all, start);
	     i < all->count && all->items[i]->spec.link_address < end; i++)
		if (!gather_site(list, all->items[i]))
			return false;
	return true;
}

static bool gather_points(struct point_list *list)
{
	struct address_space *space = list->space;
	struct module *module = list->module;
	struct patch_point *point;

	if (!list->only && !gather_sites(list, 0, UINT64_MAX))
		return false;
	for (size_t i = 0; list->only && i < list->only->count; i++) {
		const struct code_range *range = &list->only->items[i];

		if (!gather_sites(list, range->start - module->load_bias,
				  range->end - module->load_bias))
			return false;
	}
	if (space->loader.hook && address_space_module(space, space->loader.hook) == module &&
	    is_to_plan(list, space->loader.hook - module->load_bias)) {
		point = point_at(list, space->loader.hook);
		if (!point)
			return false;
		point->is_loader_hook = true;
	}
	return true;
}

/* The rescue handler needs the hooks on rt_sigprocmask(), which without it would only do harm. */
static bool is_worth_a_trap(const struct point_list *list, const struct syscall_site *site,
			    struct injection *injection)
{
	if (site->number != SYS_rt_sigprocmask)
		return syscall_hook_may_trap(site, list->module->file->object);
	return list->space->monitor->mode.jump_backend &&
	       rescue_area_prepare(list->space, injection, NULL) == 0;
}

static bool gather_syscall_hooks(struct point_list *list, struct injection *injection)
{
	/*
	 * Our trap could reset the program's SIGTRAP handler, so we must be able to put that back.
	 */
	if (hooks_trap(list->space) &&
	    inject_check(injection, &(int64_t){SYS_rt_sigaction}, 1, NULL) < 0)
		return true;
	vec_each(site, &syscall_hooks_of(list->space, list->module)->all) {
		if (!is_to_plan(list, site->hook) ||
		    (hooks_trap(list->space) && !is_worth_a_trap(list, site, injection)))
			continue;

		struct patch_point *point = point_at(list, list->module->load_bias + site->hook);

		if (!point)
			return false;
		point->syscall_site = site;
	}
	return true;
}

void patch_points_gather(struct point_list *list)
{
	const struct armed *armed = &list->space->armed;

	for (size_t i = 0; list->only && i < armed->semaphores.count; i++)
		list->out_of_memory |=
			!map_put(&list->semaphores, armed->semaphores.items[i], list);
	list->out_of_memory |= !gather_points(list);
}

void patch_points_gather_syscall_hooks(struct point_list *list, struct injection *injection)
{
	list->out_of_memory |= !gather_syscall_hooks(list, injection);
}

void patch_points_free(struct point_list *list)
{
	vec_free(&list->points);
	map_free(&list->semaphores);
	ifunc_choices_free(&list->choices);
}
