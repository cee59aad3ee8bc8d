/*
 * Every address in a file's code that control might reach other than from the instruction before.
 */
#pragma once

#include "elf/object.h"

/*
 * One bit for each byte of code. Some are set in error; only the targets of short branches can be
 * missing.
 */
struct branch_targets {
	uint64_t start; /* link addresses */
	uint64_t end;
	uint8_t *bits;
};

int branch_targets_find(struct branch_targets *branch_targets, struct object *object,
			struct error *err);
void branch_targets_free(struct branch_targets *branch_targets);

void branch_targets_add(struct branch_targets *branch_targets, uint64_t link_address);
bool branch_targets_have(const struct branch_targets *branch_targets, uint64_t link_address);

/* Whether a table of 32-bit distances into code could start there. */
bool branch_targets_table_at(const struct branch_targets *branch_targets,
			     const struct object *object, uint64_t link_address);
