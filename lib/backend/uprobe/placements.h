/*
 * Keeping the mapping history from /proc and the kernel's news. Of the processes that are not
 * followed, it only takes in those that have a hit, so that a trace of all does not open every file
 * there is. Each of these does nothing unless stacks are wanted.
 */
#pragma once

#include "backend/uprobe/kernel.h"
#include "proc/maps.h"

/* Takes the mapping history over from the monitor, whose ticks are not the kernel's. */
void placements_begin(struct kernel *kernel);

/* Takes in what the followed processes map now, where that is not known; or for all of them. */
void placements_scan(struct kernel *kernel, bool all);

void placements_on_mapping(struct kernel *kernel, const struct perf_record *record,
			   const struct mapping *mapping);

/* For a process that is not followed: it was forked, or with no `parent` has run exec or ended. */
void placements_on_stranger(struct kernel *kernel, pid_t pid, pid_t parent, uint64_t time);

void placements_on_hit(struct kernel *kernel, const struct perf_record *sample,
		       const struct snapshot *snapshot);

void placements_free(struct kernel *kernel);
