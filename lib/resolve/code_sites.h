/* What the resolvers of entries, returns and instructions share. */
#pragma once

#include "analysis/binary_function.h"
#include "lang/parsed.h"

/* A function that is to be probed. An IFUNC stands for one of these for each implementation. */
struct subject {
	const char *name;
	uint64_t start;
	uint64_t size;
	uint64_t resolver; /* of the IFUNC that may choose it, or 0 */
};

struct subjects {
	struct subject *items;
	size_t count;
	size_t capacity;
};

struct code_search {
	const struct probe_spec *probe;
	struct object *object;
	struct binary_functions routines;
	struct subjects subjects; /* in order of address */
	struct sites *out;
	struct error *err;
};

int resolve_entries(struct code_search *search);
int resolve_returns(struct code_search *search);
int resolve_instructions(struct code_search *search);

/* The entry of f.part.0, as that of a call of f unless a ROLE_LOOP in its group says otherwise. */
int resolve_part_entry(struct code_search *search, const struct subject *part, uint32_t group);

/* Code that pairs its calls by itself: a part, or the tail calls that an inlined copy makes. */
struct lone_group {
	const char *name;
	const struct binary_function *routine;
	const struct subject *subject; /* NULL if its entries have their sites already */
	uint64_t result_of;	       /* for plan_at_return() */
	uint32_t number;
};

int resolve_lone_group(struct code_search *search, const struct lone_group *lone);

/* As probe_resolve_caller(), in the search's file. */
int resolve_caller(struct code_search *search, struct object *origin,
		   const struct site_spec *departure, uint64_t return_address);

/* Leaves out each subject that only passes its calls on to another of the same name. */
int subjects_drop_wrappers(struct code_search *search);

/* Gives a note to the sites of each subject whose code is another function's too. */
int sites_note_folding(struct code_search *search);

/* Adds an IFUNC's implementations to the subjects, and sites that show which one it chooses. */
int ifunc_expand(struct code_search *search, const char *name, uint64_t resolver, uint64_t size);

/*
 * Appends a site with no fields and returns it; it moves at the next call. Takes over `name`. NULL
 * if that is NULL or memory ran out.
 */
struct site_spec *site_add(struct code_search *search, char *name, uint64_t link_address);

/* A site that says why there is none. Takes over both strings. */
int site_add_refusal(struct code_search *search, char *name, uint64_t link_address, char *refusal);

/* "uprobe:NAME" or "uretprobe:NAME", allocated. */
char *site_name_for(const struct code_search *search, const char *function);

/* These append the fields that pairing needs, in this order. False if memory ran out. */
bool site_add_frame(struct site_spec *site, const struct binary_function *routine,
		    struct fetch frame);
bool site_add_way(struct site_spec *site, const struct binary_function *routine,
		  const struct function_exit *way);
