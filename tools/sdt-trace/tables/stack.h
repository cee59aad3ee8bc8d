/* Making stacks comparable, so that they can be part of a row's key. */
#pragma once

#include "base/map.h"
#include "sdt-trace/support/buffer.h"
#include "sdt-trace/tables/record.h"

/* All zeroes is ready for use. */
struct stacks {
	bool by_name;		   /* frames in one function are alike, as in a flame graph */
	struct map by_frame;	   /* the frame that stands for each */
	struct bytes_map by_place; /* the first frame at each place, or of each name */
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
