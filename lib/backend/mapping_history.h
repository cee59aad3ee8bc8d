/*
 * What code each process had where, and when, for unwinding stacks. A hit is read long after it
 * happened, when its library may have been unloaded or its process may be gone. So each placement
 * carries the ticks between which it held, and keeps its file open until it is pruned.
 */
#pragma once

#include "backend/images.h"
#include "base/folders.h"

/* One image at one range of addresses, for a span of time. */
struct placement {
	struct code_range range; /* runtime addresses */
	uint64_t load_bias;
	uint64_t since, until; /* in ticks */
	struct image *image;
};

/* The placements of all the processes that have had one pid. */
struct history {
	pid_t pid;
	VEC(struct placement) files;
	VEC(struct placement) programs; /* one for each exec, with its generated code */
};

/* All zeroes is an empty one. */
struct mapping_history {
	struct map histories; /* by pid */
	struct images images;
	struct folders tmp_folders; /* where JIT compilers leave their perf maps */
	uint64_t latest;	    /* the time of the last change that it was told of */
	uint64_t first_end;	    /* the earliest `until` that is not pruned yet, or 0 */
	bool out_of_memory;
};

/* Ends what the process had in the range, and puts the file with that key there, if it is known. */
void mapping_history_place(struct mapping_history *mappings, pid_t pid, uint64_t ticks,
			   struct code_range range, uint64_t key, uint64_t load_bias);

/* Whether the process has had a placement since its last exec, and has not ended. */
bool mapping_history_knows(const struct mapping_history *mappings, pid_t pid);

/* Gives the child a copy of what its parent had at that time. */
void mapping_history_fork(struct mapping_history *mappings, pid_t parent, pid_t child,
			  uint64_t ticks);

/* Ends all of the process's placements, at an exec or an exit. */
void mapping_history_clear(struct mapping_history *mappings, pid_t pid, uint64_t ticks);

/* Forgets what had ended by a time before which no hit is still to come: UINT64_MAX for all. */
void mapping_history_prune(struct mapping_history *mappings, uint64_t ticks);

void mapping_history_free(struct mapping_history *mappings);

/* NULL if nothing is known of the process at that time. Lent until the next call. */
const struct placement *history_find(struct history *history, uint64_t ticks,
				     uint64_t runtime_address);
