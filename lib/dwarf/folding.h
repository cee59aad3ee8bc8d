/* Identical code folding: functions that a compiler or a linker has given the same code. */
#pragma once

#include "arch/code.h"
#include "elf/object.h"

/* Where a function that begins with a jump goes, or 0. */
uint64_t object_only_jump(const struct object *object, struct decoder *decoder, uint64_t start);

struct folding {
	struct object *object;
	struct decoder *decoder;
};

/*
 * Sets *out to an allocated sentence that names the functions whose calls cannot be told from those
 * of the one at `start`, or to NULL if it has its code to itself. Returns 0 or -ENOMEM.
 */
int folding_describe(struct folding *folding, uint64_t start, char **out);

struct forwarders;

/* Accepts NULL. */
void forwarders_free(struct forwarders *forwarders);
