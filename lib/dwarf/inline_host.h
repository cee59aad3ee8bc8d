/* A function's inlined copies: where DWARF says that their code is, and that their calls begin. */
#pragma once

#include "dwarf/inline_index.h"
#include "dwarf/variables.h"

/* The host itself is the first of these. The others follow in the order of their nesting. */
struct inlined_copy {
	uint64_t frame; /* for a struct code_place */
	uintptr_t origin;
	uint32_t parent;
	uint32_t end; /* one past the last copy that is nested in it */
	uint32_t depth;
	uint32_t recursion; /* how many copies of the same function are around it */
	uint32_t line;	    /* of its function */
	uint32_t call_line;
	uint32_t call_column;
	bool is_wanted;
	bool is_part; /* the rest of the function around it, which was split off and put back */
	bool is_marked;
	bool returns_nothing; /* known only if it is wanted */
};

struct inline_piece {
	struct code_range range;
	uint32_t copy;
};

/* gcc marks the place where an inlined call begins, and copies the mark with the code. */
struct inline_mark {
	uint64_t link_address;
	uint32_t view;
	uint32_t copy;
};

struct inline_host {
	struct object *object;
	struct subprogram *subprogram;
	bool is_optimised;
	bool expects_marks;
	VEC(struct inlined_copy) copies;
	VEC(struct inline_piece) pieces; /* in the order of their copies; the first is the start */
	VEC(struct inline_mark) marks;	 /* by address and view */
};

/* It has no copies if no function starts there. False if memory ran out; free it either way. */
MUST_CHECK bool inline_host_read(struct object *object, uint64_t start,
				 const struct inlined_set *wanted, struct inline_host *out);
void inline_host_free(struct inline_host *host);

/* The line is 0 for code that the compiler attributes to none. */
void inline_host_position(const struct inline_host *host, uint64_t link_address, uint32_t *line,
			  uint32_t *column);

/*
 * Whether a jump to a mark's address goes on with a call. It does if the statement that jumps is
 * one of those that the mark's call passes there, since the label then comes after the mark.
 */
bool inline_host_jump_resumes(const struct inline_host *host, uint64_t jump,
			      const struct inline_mark *mark);

/* Where a call of a copy begins: at a mark, or with NULL at an instruction. */
struct code_place inline_host_place(const struct inline_host *host, uint32_t copy,
				    uint64_t link_address, const struct inline_mark *mark);

/* inline_parameters.c: as object_parameters() and object_argument(), at such a place. */
MUST_CHECK bool object_inlined_parameters(struct object *object, const struct code_place *place,
					  struct variables *out);
void object_inlined_argument(struct object *object, const struct code_place *place, size_t index,
			     struct variable *out);

/* Whether a parameter gets a newly computed value at that very address. */
bool object_inlined_parameter_changes(struct object *object, const struct code_place *place);
