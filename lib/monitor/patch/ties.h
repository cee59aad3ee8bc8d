/*
 * The ties between the patches of a group (analysis/patch_group.h). A tie makes three demands:
 *
 * - A link, which leads an exit of the support's relocated code to the gate of its target. Links
 *   are set and reset together with the gates.
 * - An order. A patch is only sound while its supports are in place, so it has a later stage.
 * - Patches that are tied are taken out together.
 */
#pragma once

#include "analysis/patch_group.h"
#include "monitor/process/address_space.h"

/*
 * Ties the last of armed.patches to the supports that its group gives it, which must be indexed.
 * If that fails, nothing has changed.
 */
int ties_add(struct address_space *space, const struct patch_group *group, uint64_t load_bias,
	     struct error *err);

/* A number that is above the stage of every patch. */
static inline int ties_stage_count(const struct armed *armed)
{
	return armed->ties.count ? PATCH_STAGES : 1;
}

/* Sets or resets the links of all ties, in our copy of the arena. */
void ties_link(struct arena *arena, const struct armed *armed);
void ties_unlink(struct arena *arena, const struct armed *armed);

/*
 * Adds the range of each patch that is tied, even by way of others, to one that starts in these
 * ranges, and forgets those ties. False if memory ran out.
 */
MUST_CHECK bool ties_undo_in(struct armed *armed, struct code_ranges *ranges);
