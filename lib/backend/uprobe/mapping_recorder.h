/*
 * Keeping the mapping history, which unwinding needs, from /proc and from sideband records. Of the
 * processes that are not followed, it only takes in those that have a hit, so that a trace of all
 * does not open every file there is. Nothing is recorded unless stacks or sym() are wanted.
 */
#pragma once

#include "backend/uprobe/event.h"
#include "backend/uprobe/process_tracker.h"
#include "proc/maps.h"

struct mapping_recorder {
	struct session *session;
	const struct process_tracker *tracker;
	struct tick_clock *clock;
	bool is_on;
	struct map untracked; /* by pid: what is noted of processes without a hit */
};

/* Takes the mapping history over from the monitor, whose ticks are not the kernel's. */
void mapping_recorder_take_over(struct mapping_recorder *recorder);

/* Starts to add to a history that the monitor goes on writing too. */
void mapping_recorder_join(struct mapping_recorder *recorder);

/* Takes in what the followed processes map now, where that is not known; or for all of them. */
void mapping_recorder_scan(struct mapping_recorder *recorder, bool all);

void mapping_recorder_on_mapping(struct mapping_recorder *recorder,
				 const struct perf_record *record, const struct mapping *mapping);

/* A process that is not followed was forked; or with no `parent`, it has run exec or ended. */
void mapping_recorder_on_untracked(struct mapping_recorder *recorder, pid_t pid, pid_t parent,
				   uint64_t time);

void mapping_recorder_on_hit(struct mapping_recorder *recorder, const struct perf_record *sample,
			     const struct snapshot *snapshot);

void mapping_recorder_free(struct mapping_recorder *recorder);
