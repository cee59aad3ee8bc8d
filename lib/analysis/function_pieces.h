/* Finding the pieces of a function that lie apart from its start. */
#pragma once

#include "analysis/function_scan.h"

/* Finds the function or piece around an address. *name is empty if it has no symbol. */
bool range_around(struct object *object, uint64_t link_address, struct code_range *out,
		  const char **name);

/*
 * Returns the frame at an instruction. Without an unwind entry it is taken to be as at the entry.
 */
struct fetch frame_at(const struct function_scan *scan, uint64_t link_address);

/* Whether the stack at an instruction differs from what a call finds. */
bool has_live_frame(const struct function_scan *scan, uint64_t link_address);

/* Adds a piece that the function jumps to, if no other function has it. Returns whether it did. */
bool pieces_adopt(struct function_scan *scan, struct code_range range);

/*
 * Adds the piece at an address if its symbol says that it is the function's, as f.cold does.
 * Returns whether the function has that address now.
 */
bool pieces_adopt_named(struct function_scan *scan, uint64_t link_address);

/*
 * A piece may have no other way in than a jump table or an exception. These functions follow both.
 */
void pieces_note_switch(struct function_scan *scan, uint64_t jump, const struct fetch *destination);
void pieces_follow_tables(struct function_scan *scan);
void pieces_follow_exceptions(struct function_scan *scan, struct code_range piece);

/* Fills in the function's `parts`. */
void pieces_summarise(struct function_scan *scan);
