/*
 * Writing the monitor's copy of the arena to the target, and reading what an earlier attach left.
 */
#pragma once

#include "monitor/process/address_space.h"

/*
 * Takes over the chunks of earlier attaches, and takes out the jumps of a monitor that was killed.
 */
void arena_adopt(struct address_space *space);

/* Writes what has changed. False if the target's memory cannot be written. */
bool arena_write(struct address_space *space);

/* Opens all gates and forgets all trampolines. No thread may be in one. */
bool arena_clear(struct address_space *space);

/* Marks the chunks as free for a later attach. */
void arena_release(struct address_space *space);
