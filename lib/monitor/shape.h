/* A file's functions as lists of instructions, decoded on demand and kept. */
#pragma once

#include "arch/code.h"
#include "base/map.h"
#include "monitor/call_sites.h"
#include "monitor/data_reads.h"
#include "monitor/landings.h"

struct step {
	uint32_t offset; /* from the function's start */
	uint8_t length;
	uint8_t kind;	     /* enum instruction_kind */
	bool entered_inside; /* a branch leads to one of its later bytes */
};

struct shape {
	struct code_range range;
	VEC(struct step) steps; /* the padding after the function too */
	const char *unsure;	/* why its landings cannot all be known, or NULL */
	bool neighbours_read;
};

/* All zeroes, but for the first two, is a new one. */
struct shapes {
	struct object *object;
	struct decoder *decoder;
	struct landings landings;
	struct data_reads reads;
	struct call_sites calls;
	struct map functions; /* by start */
	bool searched;
	bool search_failed;
};

/*
 * The function around an address, with every branch into it noted in the landings. NULL if there is
 * none, and then *reason says why.
 */
const struct shape *shapes_at(struct shapes *shapes, uint64_t link_address, const char **reason);

/* The index of the step that holds the address, or the count if none does. */
size_t shape_step_at(const struct shape *shape, uint64_t link_address);

/* Whether the program uses any of these bytes as data, so that no patch may change them. */
static inline bool shapes_are_read(struct shapes *shapes, uint64_t link_address, size_t size)
{
	return data_reads_touch(&shapes->reads, shapes->object, shapes->decoder,
				(struct code_range){link_address, link_address + size});
}

void shapes_free(struct shapes *shapes);
