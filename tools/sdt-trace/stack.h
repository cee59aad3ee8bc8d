/* Stacks as keys. All zeroes is ready for use. */
#pragma once

#include "buffer.h"
#include "record.h"
#include "table.h"

struct stacks {
	bool by_name; /* frames in one function are alike, as in a flame graph */
	struct table by_frame;
	struct table by_place;
	struct buffer key;
};

/*
 * Replaces each frame with the first that was seen at its place, so that processes which load a
 * file at different addresses share their keys.
 */
void stacks_unify(struct stacks *stacks, struct record *record);

void stacks_free(struct stacks *stacks);

/* What stands for a function that has no symbol: "[libc.so.6]". Not escaped. */
void frame_add_placeholder(struct buffer *out, const struct sdtrace_frame *frame);
