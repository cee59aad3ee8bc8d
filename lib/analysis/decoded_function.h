/* A file's functions as lists of instructions, decoded on demand and kept. */
#pragma once

#include "analysis/branch_targets.h"
#include "analysis/data_reads.h"
#include "analysis/go_runtime.h"
#include "analysis/go_stack.h"
#include "analysis/syscall_sites.h"
#include "analysis/unsized_functions.h"
#include "arch/code.h"
#include "base/bump.h"
#include "base/map.h"

#define STEP_OFFSET_BITS 30

/* A large file has millions of these. */
struct __attribute__((packed)) step {
	uint32_t offset : STEP_OFFSET_BITS; /* from the function's start */
	bool entered_inside : 1;	    /* a branch leads to one of its later bytes */
	uint32_t length : 5;
	uint32_t kind : 4; /* enum instruction_kind */
};

struct steps {
	struct step *items;
	size_t count;
	size_t capacity;
};

struct decoded_function {
	struct code_range range;
	struct steps steps;	       /* its instructions, and then the padding after it */
	const char *unsure;	       /* why its branch targets cannot all be known, or NULL */
	struct decoded_function *next; /* that was last asked for after it, or NULL */
	bool takes_own_label;	       /* it has the address of a place in itself, past its start */
	bool neighbours_read;
	bool is_packed;	  /* so `steps.items` can be dropped, and made again */
	uint8_t packed[]; /* the length and the kind of each step */
};

/* To make one, set `object` and `decoder` and leave the rest zero. */
struct decoded_file {
	struct object *object;
	struct decoder *decoder;
	struct branch_targets branch_targets;
	struct data_reads reads;
	struct syscall_sites calls;
	struct go_runtime go_runtime;
	struct go_stack go_stack;
	struct unsized_functions unsized; /* known only once a site has needed them */
	struct map
		functions; /* by start; of two with one start, the second by its end's complement */
	VEC(struct decoded_function *) unpacked; /* the packed ones that have their steps too */
	struct bump function_memory;
	struct bump step_memory;     /* of those that are unpacked */
	struct steps spare_steps;    /* room for the next function that is decoded */
	VEC(uint64_t) inner_targets; /* of the function that is being decoded */
	size_t trims;
	struct decoded_function *last; /* that was asked for by address, or NULL */
	bool searched;
	bool search_failed;
};

/*
 * The function around an address, with every branch into it noted in the branch targets. NULL if
 * there is none, and then *reason says why.
 */
const struct decoded_function *decoded_function_at(struct decoded_file *decoded,
						   uint64_t link_address, const char **reason);

/* Does the work of decoded_function_at() ahead. It is quicker if that has been done already. */
void decoded_file_prepare(struct decoded_file *decoded, uint64_t link_address);

/* The same as decoded_function_at(), for an address that is surely code, which is worth a search
 * among unsized functions. */
const struct decoded_function *decoded_function_of_site(struct decoded_file *decoded,
							uint64_t link_address, const char **reason);

static inline bool decoded_function_has(const struct decoded_function *function,
					enum instruction_kind kind)
{
	vec_each(step, &function->steps)
		if (step->kind == kind)
			return true;
	return false;
}

/* The index of the step that holds the address, or the count if none does. */
size_t decoded_step_at(const struct decoded_function *function, uint64_t link_address);

/* Whether the program uses any of these bytes as data, so that no patch may change them. */
static inline bool decoded_file_is_read(struct decoded_file *decoded, uint64_t link_address,
					size_t size)
{
	return data_reads_touch(&decoded->reads, decoded->object, decoded->decoder,
				(struct code_range){link_address, link_address + size});
}

/*
 * Whoever goes through many functions calls this between them, so that memory stays small. It is
 * cheap, and voids the functions that have been returned so far.
 */
void decoded_file_trim(struct decoded_file *decoded);

void decoded_file_free(struct decoded_file *decoded);
