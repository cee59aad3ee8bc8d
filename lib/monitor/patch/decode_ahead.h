/*
 * Decoding a file's functions in a thread of its own, while a worker resolves a probe in them. The
 * two need nothing of each other. Resolving takes longer, so they first find the exits together.
 */
#pragma once

#include "analysis/decoded_function.h"
#include "resolve/matched_code.h"

struct decode_ahead;

/*
 * The thread has `decoded` and its decoder to itself until the end, and opens the file anew.
 * Returns once `matched` has the exits; or with NULL if the functions are too few for that to pay,
 * or there can be no thread.
 */
struct decode_ahead *decode_ahead_begin(struct decoded_file *decoded, struct matched_code *matched);

/* Waits for the thread, if there is one. What it has failed to do is done on demand. */
void decode_ahead_end(struct decode_ahead *ahead);
