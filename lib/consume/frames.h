/* The frames that hosts are given: one for each distinct place, with what is known of it. */
#pragma once

#include "backend/mapping_history.h"
#include "dwarf/unwind.h"
#include "sdtrace.h"

/* An instruction of an image, whichever processes have it and wherever. */
struct place {
	struct frame_table *table;
	struct image *image; /* NULL if not even the process is known */
	uint64_t address;    /* a link address, or a runtime one in generated code */
	bool is_return;	     /* it is a return address, so the call before it is meant */
	bool is_signal;
	struct unwind_rule *rule;	    /* NULL while its file is closed */
	struct place *next_open;	    /* in its image */
	VEC(struct sdtrace_symbol) symbols; /* empty until they are asked for */
};

struct stack_frame {
	struct sdtrace_frame public;
	struct place *place;
};

/* All zeroes is an empty one. */
struct frame_table {
	struct bytes_map frames;
	struct bytes_map places;
	struct map strings;
};

/* Finds or makes the frame at an address. `placement` may be NULL. NULL if memory ran out. */
const struct stack_frame *frame_table_get(struct frame_table *table,
					  const struct placement *placement,
					  uint64_t runtime_address, bool is_return);

/*
 * A symbol's name, demangled, which lives as long as the table. NULL for NULL, or without memory.
 */
const char *frame_table_keep_name(struct frame_table *table, const char *name);

/* Closes the files that are due, after looking up what their frames may still be asked for. */
void frames_close_files(struct images *images);

void frame_table_free(struct frame_table *table);
