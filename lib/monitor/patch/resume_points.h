/*
 * Resume points: the instructions at which Go's preempted goroutines will go on.
 *
 * Go preempts a goroutine with a signal, whose handler makes it look as if the interrupted
 * instruction had called runtime.asyncPreempt. That return address cannot be moved to relocated
 * code, since the runtime dies of a pc that it does not know. So no patch may hide it.
 *
 * The points are only known in a stopped world, and by then the plan is made. The few patches that
 * would hide one are not written, and are planned again around it.
 */
#pragma once

#include "monitor/process/address_space.h"

/* If not, a jump in this Go module may replace no more than one instruction. */
bool resume_points_can_be_found(const struct address_space *space, const struct module *module);

/*
 * Adds to armed.resume_points those that the patches from this position on would hide. Those must
 * be indexed, and the signal frames must not have been placed yet.
 */
void resume_points_find(struct address_space *space, size_t first_patch);

bool resume_points_hidden_by(const struct address_space *space, const struct patch *patch);

/*
 * Counts a trap. A site that is a breakpoint for the sake of a resume point need not stay one, as
 * that goroutine soon goes on. Returns true, at ever longer intervals, if such sites have been put
 * up to be planned again. The caller then stops the world.
 */
bool resume_points_on_breakpoint(struct address_space *space, uint64_t runtime_address);
