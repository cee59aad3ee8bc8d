/* The functions that the name part of a uprobe or uretprobe stands for. */
#pragma once

#include "base/vec.h"
#include "elf/functions.h"
#include "lang/probe.h"

struct function_match {
	const char *name; /* for events; it lives as long as the object */
	uint64_t link_address;
	uint64_t size; /* 0 if its symbol does not say */
	bool is_ifunc; /* the address is its resolver's */
};

struct function_matches {
	struct function_match *items;
	size_t count;
	size_t capacity;
};

/* Appends them in order of address, one for each address. A cold part is never a match. */
int functions_match(const struct probe_spec *probe, struct object *object,
		    struct function_matches *out, struct error *err);

/* The same for the parts of those functions, such as f.part.0, which go by the name of the whole.
 */
int functions_match_parts(const struct probe_spec *probe, struct object *object,
			  struct function_matches *out, struct error *err);

/* For a name from DWARF, spelled as a symbol or else as the source has it. 1, 0 or -ENOMEM. */
int function_name_matches(const struct probe_spec *probe, const char *name, bool is_symbol);

/* 1 if there would be a match, inlined or not, otherwise 0 or a negative errno. */
int functions_exist(const struct probe_spec *probe, struct object *object, struct error *err);

struct listed_function {
	struct sdtrace_function shown;
	struct object *object;
	size_t inlined_number; /* of one that exists only inlined */
};

struct listed_functions {
	struct listed_function *items;
	size_t count;
	size_t capacity;
};

/* Appends every name that matches, aliases and parts too, in order of name. NULL matches all. */
int functions_list(const struct probe_spec *pattern, struct object *object,
		   struct listed_functions *out, struct error *err);
