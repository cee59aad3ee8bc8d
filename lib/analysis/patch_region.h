/*
 * Choosing the instructions that a jump replaces. A patch region is a run of them around a site
 * that is only ever entered at its first byte. One too short for a jump gets a hop to padding
 * nearby.
 */
#pragma once

#include "analysis/decoded_function.h"

/* All members are link addresses. */
struct patch_region {
	uint64_t start;
	uint64_t end; /* of the instructions that move; a jump may reach into padding after them */
	uint64_t hop; /* where the jump is if it is not at the start, or 0 */
};

/* What the patch regions of one file must respect. Ask for them in order of address. */
struct patch_region_rules {
	const uint64_t *sites; /* sorted */
	size_t site_count;
	const uint64_t
		*barriers; /* instructions that may share a patch region with no other; sorted */
	size_t barrier_count;
	bool calls_may_move;
	bool entered_anywhere;
	uint64_t floor;		      /* the end of the last patch */
	VEC(struct code_range) taken; /* padding that holds jumps */
};

/* Returns NULL, or why the site has to be a breakpoint. */
const char *patch_region_find(struct decoded_file *decoded, const struct patch_region_rules *rules,
			      uint64_t site, struct patch_region *out);

/* Gives the patch region of a hook on a system call, without searching the file for branches. */
const char *patch_region_for_hook(const struct patch_region_rules *rules,
				  const struct syscall_site *site, struct patch_region *out);

/* Keeps later patch regions off this one. */
MUST_CHECK bool patch_region_take(struct patch_region_rules *rules,
				  const struct patch_region *region);
