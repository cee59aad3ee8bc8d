/*
 * Planning many patches without keeping the target stopped.
 *
 * A draft is a whole new plan for an address space, made beside the one that is in force. It is
 * made in slices, between which the monitor serves its targets. Its trampolines and relocated code
 * are written to the arena as they come, since nothing leads to them yet. The world only has to
 * stop when the arena must grow, while the kernel copies the pages that are to be patched, and for
 * the change from one plan to the other.
 */
#pragma once

#include "monitor/patch/planner.h"

/* Makes space->draft, unless memory runs out. */
void draft_begin(struct address_space *space);

/*
 * Goes on for one slice. With no `injection` the threads may be running, and the result is never
 * PLAN_DONE. After PLAN_VOID the draft has been discarded, and another has to begin.
 */
enum plan_progress draft_advance(struct address_space *space, struct injection *injection);

/* Whether the draft lacks nothing, so that the next stop may adopt it. */
bool draft_is_planned(const struct address_space *space);

/*
 * Makes a finished draft space->armed, whose patches must have been taken out, and frees the draft.
 * The new patches are still to be written. Modules that it lacks count as not armed.
 */
void draft_adopt(struct address_space *space);

/* Frees the draft, if there is one, and gives its room in the arena back. */
void draft_discard(struct address_space *space);
