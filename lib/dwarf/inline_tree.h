/*
 * The tree of the copies that were inlined into one function, the outer function: where DWARF says
 * that their code is, and where their calls begin.
 */
#pragma once

#include "dwarf/inline_index.h"
#include "dwarf/variables.h"

/* An inlined copy. Copy 0 is the outer function, and the others follow in depth-first order. */
struct inlined_copy {
	uint64_t frame; /* for a struct code_place */
	uintptr_t origin;
	uint32_t parent;
	uint32_t end; /* one past the last copy that is nested in it */
	uint32_t depth;
	uint32_t recursion; /* how many copies of the same function are around it */
	uint32_t line;	    /* where the inlined function is declared */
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

struct inline_tree {
	struct object *object;
	struct subprogram *subprogram;
	bool is_optimised;
	bool expects_marks;
	VEC(struct inlined_copy) copies;
	VEC(struct inline_piece) pieces; /* in the order of their copies; the first is the start */
	VEC(struct inline_mark) marks;	 /* by address and view */
};

/*
 * The tree has no copies if no function starts at `start`. Returns false if memory ran out. Free
 * the tree either way.
 */
MUST_CHECK bool inline_tree_read(struct object *object, uint64_t start,
				 const struct inlined_set *wanted, struct inline_tree *out);
void inline_tree_free(struct inline_tree *tree);

/*
 * Gives an instruction's place in the source. The line is 0 if the compiler attributes it to none.
 */
void inline_tree_position(const struct inline_tree *tree, uint64_t link_address, uint32_t *line,
			  uint32_t *column);

/*
 * Whether a jump to a mark's address continues an inlined call instead of beginning one. That is so
 * if the jumping statement is one that the call passes at that address, since the jump's label then
 * comes after the mark.
 */
bool inline_tree_jump_resumes(const struct inline_tree *tree, uint64_t jump,
			      const struct inline_mark *mark);

/* Returns the place where a call of a copy begins: at `mark`, or if that is NULL at the address. */
struct code_place inline_tree_place(const struct inline_tree *tree, uint32_t copy,
				    uint64_t link_address, const struct inline_mark *mark);
