/*
 * The functions that a pattern stands for in one file, and what has been found out about them. That
 * is most of the work of resolving, and a pattern's entries and its returns need the same.
 */
#pragma once

#include "analysis/binary_function.h"
#include "resolve/function_symbols.h"

struct folding_notes {
	struct map by_start; /* only of the functions that have one */
	bool are_found;
};

/* All zeroes is empty. It points into its object, and has to be freed first. */
struct matched_code {
	char *pattern; /* NULL unless another probe may use the rest */
	struct function_matches symbols;
	struct spellings spellings;
	struct binary_functions functions; /* not open until a search needs it */
	struct folding_notes folding;
};

/* Keeps what `matched` has if that is for the probe's pattern, and otherwise starts anew. */
int matched_code_find(struct matched_code *matched, const struct probe_spec *probe,
		      struct object *object, struct error *err);

/* Does that ahead of probe_resolve_next(). False if it would be done again, or it has failed. */
bool matched_code_find_ahead(struct matched_code *matched, const struct probe_spec *probe,
			     struct object *object);

/* Leaves it empty. */
void matched_code_free(struct matched_code *matched);
