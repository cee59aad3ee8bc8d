/* How a frame is laid out at one instruction, and how instructions change that. */
#pragma once

#include "arch/frame_effect.h"

#define LAYOUT_REGISTERS 32

#define LAYOUT_UNKNOWN INT32_MIN
#define LAYOUT_IN_REGISTER INT32_MAX

/* Each member is a distance from the canonical frame address, or LAYOUT_UNKNOWN. */
struct frame_layout {
	int32_t stack_pointer;
	int32_t frame_pointer;
	/* Where the caller's value of each register is, if layout_follows() it. */
	int32_t saved[LAYOUT_REGISTERS];
	bool may_keep_frame_pointer;
};

/* Whether the register holds the return address, or is one that calls preserve. */
bool layout_follows(unsigned int number);

struct frame_layout layout_at_entry(void);
void layout_apply(struct frame_layout *layout, const struct frame_effect *effect);

/* Keeps what holds for `other` too. Returns whether that changed anything. */
bool layout_merge(struct frame_layout *layout, const struct frame_layout *other);
