/*
 * Every address in a file's code that control might reach other than from the instruction before.
 */
#pragma once

#include "base/vec.h"
#include "elf/object.h"

/* Bytes that may be a long branch. Both members count from the start of the code. */
struct far_branch {
	uint32_t target;
	uint32_t from;
};

/*
 * One bit for each byte of code. Some are set in error; only the targets of short branches can be
 * missing.
 */
struct branch_targets {
	uint64_t start; /* link addresses */
	uint64_t end;
	uint8_t *bits;
	uint8_t *indirect_bits;		     /* those that more than direct branches may lead to */
	VEC(struct far_branch) far_branches; /* by target; found when they are first needed */
	bool has_far_branches;
};

int branch_targets_find(struct branch_targets *branch_targets, struct object *object,
			struct error *err);
void branch_targets_free(struct branch_targets *branch_targets);

void branch_targets_add(struct branch_targets *branch_targets, uint64_t link_address);
bool branch_targets_have(const struct branch_targets *branch_targets, uint64_t link_address);

/* An indirect target is one that a table names, or whose address is taken. */
void branch_targets_add_indirect(struct branch_targets *branch_targets, uint64_t link_address);
bool branch_targets_have_indirect(const struct branch_targets *branch_targets,
				  uint64_t link_address);

/* Does the slow part of the next function ahead. False if memory ran out. */
bool branch_targets_find_far(struct branch_targets *branch_targets, const struct object *object);

/*
 * Calls `visit` with an address inside all that could be a direct branch or call to `target`, which
 * must be no indirect target. Some are false, and some come twice. False if memory ran out.
 */
MUST_CHECK bool branch_targets_each_source(struct branch_targets *branch_targets,
					   const struct object *object, uint64_t target,
					   void (*visit)(void *context, uint64_t from),
					   void *context);

/* Whether a table of 32-bit distances into code could start there. */
bool branch_targets_table_at(const struct branch_targets *branch_targets,
			     const struct object *object, uint64_t link_address);
