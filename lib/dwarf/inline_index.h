/* Which functions of a file were inlined, and into which others. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "elf/names.h"
#include "elf/object.h"

/* A function that has inlined copies. Each unit that inlined it may describe it anew. */
struct inlined_function {
	const char *name; /* its linkage name, or else the source's with its namespaces */
	bool is_symbol;	  /* it is spelled as a symbol would be */
	size_t number;	  /* identifies the function within this file */
};

struct inlined_search {
	struct span wanted; /* functions that cannot have this name are skipped; empty for all */
	struct span clue;   /* a piece of `wanted` that a mangled name must hold */
	/* Returns 0 to go on. The function's name lives as long as the object. */
	int (*visit)(void *context, const struct inlined_function *function);
	void *context;
};

/* Visits the inlined functions. Returns the first result that is not 0, or -ENOMEM. */
int object_each_inlined(struct object *object, const struct inlined_search *search);

/* Some inlined functions of one file, and the functions that hold their copies. */
struct inlined_set {
	struct map origins;
	VEC(uint64_t) outer_functions; /* their starts, in no order and with repeats */
};

/* The next two functions return false if memory ran out. */
MUST_CHECK bool inlined_set_add(struct inlined_set *set, struct object *object, size_t number);
/* Adds the function whose out-of-line code begins at `start`, whatever its symbols call it. */
MUST_CHECK bool inlined_set_add_at(struct inlined_set *set, struct object *object, uint64_t start);

void inlined_set_free(struct inlined_set *set);

/* Like object_function_signature(), for the inlined function with that number. */
char *object_inlined_signature(struct object *object, size_t number);

struct inline_index;

/* inline_index.c */
void inline_index_free(struct inline_index *index);
