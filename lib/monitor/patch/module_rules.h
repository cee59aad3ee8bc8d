/* What a process adds to the search for patch regions in one of its modules. */
#pragma once

#include "analysis/patch_region.h"
#include "monitor/patch/patch_points.h"

/* All zeroes is empty. */
struct module_rules {
	struct patch_region_rules regions; /* it points into the three lists */
	VEC(uint64_t) sites;		   /* the link address of each patch point */
	VEC(uint64_t) barriers;
	VEC(uint64_t) resume_points;
};

/* Returns NULL if a jump may be tried. */
const char *point_why_no_jump(const struct point_list *list, const struct patch_point *point);

/* The list must be complete. False if memory ran out. */
MUST_CHECK bool module_rules_make(struct module_rules *rules, const struct point_list *list);

/* The position of the first patch point at or after a link address. */
size_t module_rules_first_point(const struct module_rules *rules, uint64_t link_address);

/* How many patch points, from position `first` on, lie in a region. */
size_t module_rules_points_in(const struct module_rules *rules, size_t first,
			      const struct patch_region *region);

void module_rules_free(struct module_rules *rules);
