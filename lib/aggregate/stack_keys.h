/* Making stacks comparable, so that they can be part of a row's key. */
#pragma once

#include "aggregate/hit.h"

/* All zeroes is ready for use. */
struct stack_keys {
	bool by_function;	   /* frames in one function are alike, as in a flame graph */
	struct map by_frame;	   /* the frame that stands for each */
	struct bytes_map by_place; /* the first frame at each place, or of each name */
	struct key key;
	VEC(frame_ref) frames;
};

/*
 * Replaces each frame with the first that was seen at its place, so that processes which load a
 * file at different addresses share their keys. The new frames are lent until the next call. False
 * if memory ran out.
 */
MUST_CHECK bool stack_keys_unify(struct stack_keys *keys, struct hit *hit);

void stack_keys_free(struct stack_keys *keys);
