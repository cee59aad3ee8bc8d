/*
 * Finding the exits of a pattern's functions in two threads, which take blocks of them in turn.
 * Each has an object of its own. What is left undone, as after a shortage, is done on demand.
 */
#pragma once

#include <semaphore.h>

#include "resolve/matched_code.h"

struct shared_analysis {
	struct matched_code *matched;
	size_t next; /* the first match that no thread has taken */
	sem_t is_helped;
	struct binary_functions *found; /* by the helper, or NULL */
};

void shared_analysis_init(struct shared_analysis *shared, struct matched_code *matched);

/* The second thread's part. It does not touch `matched` after that. */
void shared_analysis_help(struct shared_analysis *shared, struct object *object);

/* The part of the thread that owns `matched`, which gets all the results. It waits for the helper.
 */
void shared_analysis_lead(struct shared_analysis *shared);
