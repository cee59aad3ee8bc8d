/*
 * Choosing the instructions that a jump replaces. A window is a run of them around a site that is
 * only ever entered at its first byte. One too short for a jump gets a hop to padding nearby.
 */
#pragma once

#include "monitor/shape.h"

/* All in link addresses. */
struct window {
	uint64_t start;
	uint64_t end; /* of the instructions that move; a jump may reach into padding after them */
	uint64_t hop; /* where the jump is if it is not at the start, or 0 */
};

/* What the windows of one file must respect. Ask for them in order of address. */
struct window_rules {
	const uint64_t *sites; /* sorted */
	size_t site_count;
	const uint64_t *barriers; /* instructions that may share a window with no other; sorted */
	size_t barrier_count;
	bool calls_may_move;
	bool entered_anywhere;
	uint64_t floor;		      /* the end of the last patch */
	VEC(struct code_range) taken; /* padding that holds jumps */
};

/* Returns NULL, or why the site has to be a breakpoint. */
const char *window_find(struct shapes *shapes, const struct window_rules *rules, uint64_t site,
			struct window *out);

/* The window of a hook on a system call, which spares the file a search for branches. */
const char *window_for_hook(const struct window_rules *rules, const struct call_site *site,
			    struct window *out);

/* Keeps later windows off this one. */
MUST_CHECK bool window_take(struct window_rules *rules, const struct window *window);
