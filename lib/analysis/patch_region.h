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
	bool is_bypassed; /* nothing is written at its start; see patch_group.c */
};

/* Answers for the patches that have been planned, in any order. */
struct patch_layout {
	bool (*is_free)(void *context, struct code_range bytes);
	/* Gives the instructions that move together with this one, if a jump moves it. */
	bool (*moved_by)(void *context, uint64_t link_address, struct code_range *out);
	void *context;
};

/*
 * What the patch regions of one file must respect. Without a layout, ask for them in order of
 * address.
 */
struct patch_region_rules {
	const uint64_t *sites; /* sorted */
	size_t site_count;
	const uint64_t
		*barriers; /* instructions that may share a patch region with no other; sorted */
	size_t barrier_count;
	const uint64_t *resume_points; /* where something will go on that cannot be moved; sorted */
	size_t resume_point_count;
	bool calls_may_move;
	bool hops_forbidden;
	bool entered_anywhere;
	const struct patch_layout *layout; /* if this is set, it takes the place of `taken` */
	uint64_t floor;			   /* the end of the last patch */
	VEC(struct code_range) taken;	   /* padding that holds jumps */
};

/* Returns NULL, or why the site has to be a breakpoint. */
const char *patch_region_find(struct decoded_file *decoded, const struct patch_region_rules *rules,
			      uint64_t site, struct patch_region *out);

/* Gives the patch region of a hook on a system call, without searching the file for branches. */
const char *patch_region_for_hook(const struct patch_region_rules *rules,
				  const struct syscall_site *site, struct patch_region *out);

/* How many bytes the patch overwrites at the region's start. */
size_t patch_region_poke_size(const struct patch_region *region);

/* Keeps later patch regions off this one. */
MUST_CHECK bool patch_region_take(struct patch_region_rules *rules,
				  const struct patch_region *region);

/* ---- The parts that patch groups are made of ---- */

struct region_request {
	uint64_t start;
	uint64_t last;	     /* an instruction that the region has to reach */
	size_t size;	     /* how many bytes are overwritten; 0 for none */
	bool covers_targets; /* the targets of direct branches may lie inside */
};

/* Finds the shortest region that meets the request. */
bool patch_region_at(struct decoded_file *decoded, const struct patch_region_rules *rules,
		     const struct region_request *request, struct patch_region *out);

/* Finds padding for the jump of a hop from the region's start, and sets region->hop. */
bool patch_region_find_padding(struct decoded_file *decoded, const struct patch_region_rules *rules,
			       struct patch_region *region);

bool patch_region_starts_instruction(struct decoded_file *decoded, uint64_t link_address);
bool patch_region_has_barrier(const struct patch_region_rules *rules, struct code_range code);
