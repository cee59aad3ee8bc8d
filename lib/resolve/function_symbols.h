/* The symbols that the name part of a uprobe or uretprobe stands for. */
#pragma once

#include "base/vec.h"
#include "elf/functions.h"
#include "lang/probe.h"

struct function_match {
	uint64_t link_address;
	const char *name; /* for events; it lives as long as the object, or the spellings */
	uint64_t size;	  /* 0 if its symbol does not say */
	bool is_ifunc;	  /* the address is its resolver's */
};

struct function_matches {
	struct function_match *items;
	size_t count;
	size_t capacity;
};

/* The names of matches that differ from their symbols. A large file has megabytes of them. */
struct spellings {
	char **items;
	size_t count;
	size_t capacity;
};

void spellings_free(struct spellings *spellings);

/*
 * Fills an empty list with the matches in order of address, one for each address. A cold part is
 * never a match. `spellings` may be NULL.
 */
int function_symbols_match(const struct probe_spec *probe, struct object *object,
			   struct function_matches *out, struct spellings *spellings,
			   struct error *err);

/* The same for the split-off parts of the functions that match, such as f.part.0, named as the
 * whole. */
int function_symbols_match_parts(const struct probe_spec *probe, struct object *object,
				 struct function_matches *out, struct error *err);

/* Matches a name from DWARF, spelled as a symbol or as in the source. Returns 1, 0 or -ENOMEM. */
int function_name_matches(const struct probe_spec *probe, const char *name, bool is_symbol);

/* Returns 1 if a symbol matches, and otherwise 0 or a negative errno. */
int function_symbols_exist(const struct probe_spec *probe, struct object *object,
			   struct error *err);

struct listed_function {
	struct sdtrace_function shown;
	struct object *object;
	size_t inlined_number; /* of a function that exists only inlined */
};

struct listed_functions {
	struct listed_function *items;
	size_t count;
	size_t capacity;
};

/* Appends every name that matches, aliases and parts too, in order of name. NULL matches all. */
int function_symbols_list(const struct probe_spec *pattern, struct object *object,
			  struct listed_functions *out, struct error *err);
