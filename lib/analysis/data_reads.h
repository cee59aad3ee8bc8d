/*
 * The bytes of a file's code that its instructions also use as data. V8, for one, loads a constant
 * from the immediate of an earlier instruction. A patch there would change what the program reads.
 */
#pragma once

#include "arch/code.h"
#include "base/map.h"
#include "base/vec.h"
#include "elf/object.h"

/* A zeroed struct is ready for use. The file is searched at the first question. */
struct data_reads {
	VEC(struct code_read) candidates; /* by target; most turn out to be no instruction */
	struct map decoded;		  /* the starts of the functions that have been looked at */
	struct map bytes;		  /* a set of link addresses */
	size_t hint;			  /* for ranges_up_to_near() */
	bool searched;
	bool out_of_memory;
};

/* Whether the program reads or writes any of the bytes, or memory ran out in finding out. */
bool data_reads_touch(struct data_reads *reads, struct object *object, struct decoder *decoder,
		      struct code_range bytes);

void data_reads_free(struct data_reads *reads);
