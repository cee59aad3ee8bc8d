/* The calls of a function that the compiler has inlined. */
#pragma once

#include "resolve/code_sites.h"
#include "resolve/functions.h"

/* Each inlined copy and each part pairs its calls in a group of its own, numbered from here. */
#define FIRST_INLINED_GROUP (UINT32_C(1) << 31)

/* Adds the sites in inlined copies. `group` is the next free one. */
int resolve_copies(struct code_search *search, struct inlined_matches *matches, uint32_t *group);

/* Finds the frame at an instruction within a function. False if the unwind tables lack it. */
bool frame_within(const struct code_search *search, uint64_t link_address, struct fetch *out);

/*
 * Adds a site that tells `function`'s next entry in this frame that no call begins there. The
 * exit's guard applies if the instruction is a branch. False if memory ran out.
 */
MUST_CHECK bool site_add_no_call(struct code_search *search, const char *name,
				 const struct binary_function *function, struct function_exit exit,
				 uint32_t group);
