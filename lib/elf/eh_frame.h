/* The bounds of functions and their landing pads, from .eh_frame and the exception tables. */
#pragma once

#include "elf/types.h"

struct frame;

/* Finds the function, or piece of one, around an address: from .eh_frame, or else the symbols. */
bool object_code_range(struct object *object, uint64_t link_address, struct code_range *out);

/*
 * Visits the landing pads to which an exception in the code at an address can lead. Returns false
 * if their table is damaged.
 */
bool object_each_landing_pad(struct object *object, uint64_t link_address,
			     void (*visit)(void *context, uint64_t link_address), void *context);

/* Fills in the object's `frames`, unless that has been done. */
int frames_load(struct object *object, struct error *err);

/* Visits the landing pads of one of the object's `frames`, which must have an exception table. */
int frames_each_landing_pad(const struct object *object, const struct frame *frame,
			    void (*visit)(void *context, uint64_t link_address), void *context,
			    struct error *err);
