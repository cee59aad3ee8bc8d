/* The functions that a name stands for: symbols, and without wildcards also inlined copies. */
#pragma once

#include "dwarf/inline_index.h"
#include "resolve/function_symbols.h"

struct inlined_matches {
	const char *name; /* for events; NULL if the probe takes only out-of-line functions */
	struct inlined_set functions;
	struct function_matches parts; /* f.part.0, where no DWARF shows the copies that call it */
};

#define AUTO_INLINED __attribute__((cleanup(inlined_matches_free)))

/* `whole` is what function_symbols_match() has found. The caller frees the matches either way. */
int inlined_match(const struct probe_spec *probe, struct object *object,
		  const struct function_matches *whole, struct inlined_matches *out,
		  struct error *err);
void inlined_matches_free(struct inlined_matches *matches);

static inline bool inlined_matches_exist(const struct inlined_matches *matches)
{
	return matches->functions.outer_functions.count || matches->parts.count;
}

/* Returns 1 if there would be a match, inlined or not, and otherwise 0 or a negative errno. */
int functions_exist(const struct probe_spec *probe, struct object *object, struct error *err);

/* Appends the symbols that match, then the functions that exist only inlined. NULL matches all. */
int functions_list(const struct probe_spec *pattern, struct object *object,
		   struct listed_functions *out, struct error *err);
