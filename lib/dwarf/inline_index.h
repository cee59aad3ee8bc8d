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
	size_t number;	  /* stands for it in this file */
};

struct inlined_search {
	struct span wanted; /* functions that cannot have this name are skipped; empty for all */
	struct span clue;   /* a piece of it that a mangled name must hold */
	/* Returns 0 to go on. The function's name lives as long as the object. */
	int (*visit)(void *context, const struct inlined_function *function);
	void *context;
};

/* Returns the first result that is not 0, or -ENOMEM. */
int object_each_inlined(struct object *object, const struct inlined_search *search);

/* Some inlined functions of one file, and the functions that hold their copies. */
struct inlined_set {
	struct map origins;
	VEC(uint64_t) hosts; /* their starts, in no order and with repeats */
};

/* These are false if memory ran out. */
MUST_CHECK bool inlined_set_add(struct inlined_set *set, struct object *object, size_t number);
/* Adds the function whose out-of-line code starts there, whatever its symbols call it. */
MUST_CHECK bool inlined_set_add_at(struct inlined_set *set, struct object *object, uint64_t start);

void inlined_set_free(struct inlined_set *set);

/* As object_function_signature(). */
char *object_inlined_signature(struct object *object, size_t number);

/* Whether DWARF describes the function there, and so would show what is inlined near it. */
bool object_describes(struct object *object, uint64_t link_address);
