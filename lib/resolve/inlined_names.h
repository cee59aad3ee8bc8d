/* What a name without wildcards stands for besides the functions that have it as a symbol. */
#pragma once

#include "dwarf/inline_index.h"
#include "resolve/functions.h"

struct inlined_matches {
	const char *name; /* for events; NULL if the probe takes only out-of-line functions */
	struct inlined_set functions;
	struct function_matches parts; /* f.part.0, where no DWARF shows the copies that call it */
};

#define AUTO_INLINED __attribute__((cleanup(inlined_matches_free)))

/* `whole` is what functions_match() has found. The caller frees the matches either way. */
int inlined_match(const struct probe_spec *probe, struct object *object,
		  const struct function_matches *whole, struct inlined_matches *out,
		  struct error *err);
void inlined_matches_free(struct inlined_matches *matches);

static inline bool inlined_matches_exist(const struct inlined_matches *matches)
{
	return matches->functions.outer_functions.count || matches->parts.count;
}

/* As functions_exist(), for a probe that no symbol matches. */
int inlined_exist(const struct probe_spec *probe, struct object *object, struct error *err);

/* Appends those that exist only inlined, which are the ones not in the list from `first` on. */
int inlined_list(const struct probe_spec *pattern, struct object *object,
		 struct listed_functions *out, size_t first, struct error *err);
