/*
 * Patch groups, for the sites that have no patch region of their own. Such a site becomes a jump
 * with the support of other patches, which need have no site themselves.
 */
#pragma once

#include "analysis/patch_region.h"

#define GROUP_MOST_REGIONS 16
#define GROUP_MOST_NEEDS 32

/* One region of a group needs the patch that moves another instruction. */
struct group_need {
	uint64_t region;  /* its start */
	uint64_t support; /* that instruction, which may be in the same region */
	uint64_t target;  /* where the support's exits are to be linked to; 0 if it lends bytes */
};

/* Each region comes after those that it needs, so the site's is the last. */
struct patch_group {
	struct patch_region regions[GROUP_MOST_REGIONS];
	size_t region_count;
	struct group_need needs[GROUP_MOST_NEEDS];
	size_t need_count;
};

/* `rules` must have a layout. Returns false if the site has to be a breakpoint. */
bool patch_group_find(struct decoded_file *decoded, const struct patch_region_rules *rules,
		      uint64_t site, struct patch_group *out);
