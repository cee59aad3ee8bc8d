/* A function as its machine code has it: where a call really begins, and every way out. */
#pragma once

#include "arch/flow.h"
#include "arch/thunk.h"
#include "base/map.h"
#include "elf/object.h"

enum way_kind {
	WAY_RETURN,
	WAY_LOOP,   /* back to the entry, which is no new call */
	WAY_TAIL,   /* on to other code of the file */
	WAY_BEYOND, /* on to code that is not known until it happens */
};

struct way {
	uint64_t link_address;
	enum way_kind kind;
	uint64_t target; /* TAIL: the start of that function */
	bool skips_entry;
	struct fetch frame;
	enum flow_guard guard;
	struct fetch guard_value;
	uint32_t test;
};

struct routine {
	uint64_t start;
	uint64_t entry; /* after a landing mark, and after a check for room on the stack */
	VEC(struct code_range) pieces; /* the one that it starts with, and then the others */
	struct code_range parts[FLOW_MAX_PARTS]; /* as many of those as fit, neighbours joined */
	VEC(struct way) ways;
	const char *problem; /* why the ways may not be all, or NULL */
	bool is_go;
	bool loops;
};

/* The routines of one file, read on demand. Start with {.object = ...}. */
struct routines {
	struct object *object;
	struct decoder *decoder;
	struct map all;	      /* by start */
	VEC(uint64_t) starts; /* of all functions, sorted; empty until that is needed */
};

int routines_open(struct routines *routines, struct error *err);
void routines_close(struct routines *routines);

/* `size` is 0 where it is not known. NULL if memory ran out. */
const struct routine *routines_get(struct routines *routines, uint64_t start, uint64_t size);

bool routines_decode(const struct routines *routines, uint64_t link_address,
		     struct instruction *out);

/* For a function that neither its symbol nor an unwind entry gives a size. False if it is unsure.
 */
bool routines_find_extent(struct routines *routines, uint64_t start, struct code_range *out);

/* The first instruction from here on that a preempted goroutine does not run twice. */
uint64_t routines_past_go_repeats(const struct routines *routines, uint64_t link_address);

struct thunk routines_thunk_at(const struct routines *routines, uint64_t link_address);

/* Goes through the instructions of a range, and around its data. */
struct code_walk {
	const struct routines *routines;
	struct code_range range;
	struct code_data data;
	size_t offset;	    /* of the next */
	bool may_meet_data; /* the code so far need not run on */
	bool failed;	    /* it has stopped at bytes that cannot be decoded */
};

#define AUTO_WALK __attribute__((cleanup(code_walk_end)))

/* False if memory ran out. The walk is to be ended either way. */
MUST_CHECK bool code_walk_start(struct code_walk *walk, const struct routines *routines,
				struct code_range range);
bool code_walk_next(struct code_walk *walk, struct instruction *out);
void code_walk_end(struct code_walk *walk);
