/*
 * Gathering what is to be armed in one module: its wanted sites by address, and the monitor's
 * hooks.
 */
#pragma once

#include "monitor/patch/ifunc_choices.h"
#include "monitor/ptrace/inject.h"

/* Start with the first three set, and all else zero. */
struct point_list {
	struct address_space *space;
	struct module *module;
	const struct code_ranges *only; /* sorted runtime addresses to keep to, or NULL for all */

	VEC(struct patch_point) points; /* in order of address */
	struct map semaphores;		/* a set of those that the address space is to raise */
	struct ifunc_choices choices;
	bool has_read_choices;
	uint32_t needs; /* of all the sites' programs: enum program_need */
	bool out_of_memory;
};

/* Gathers the sites and the loader's hook. The sites themselves are appended to armed.sites. */
void patch_points_gather(struct point_list *list);

/* Adds the hooks on system calls. By now it must be known whether there can be jumps. */
void patch_points_gather_syscall_hooks(struct point_list *list, struct injection *injection);

/* Has the site's semaphore raised, if it has one, when the patches are written. */
void patch_points_want_semaphore(struct point_list *list, const struct site *site);

void patch_points_free(struct point_list *list);

static inline struct site **point_sites(const struct point_list *list,
					const struct patch_point *point)
{
	return armed_sites_of(&list->space->armed, point);
}

/* Sites lie all over the heap, so a pass over the list fetches those of a later point ahead. */
static ALWAYS_INLINE void point_list_prefetch(const struct point_list *list,
					      const struct patch_point *point)
{
	point = vec_ahead(&list->points, (size_t)(point - list->points.items));
	for (uint32_t i = 0; i < point->site_count; i++)
		site_prefetch(point_sites(list, point)[i]);
}

/* Whether hooks on system calls have to be breakpoints, which they otherwise never are. */
static inline bool hooks_trap(const struct address_space *space)
{
	return !space->monitor->mode.jump_backend || space->limits.no_jumps[0];
}

static inline bool is_only_syscall_hook(const struct patch_point *point)
{
	return point->syscall_site && !point->site_count;
}
