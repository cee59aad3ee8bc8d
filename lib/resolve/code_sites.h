/* What the resolvers of entries, returns and instructions share. */
#pragma once

#include "analysis/binary_function.h"
#include "ir/site_spec.h"
#include "lang/parsed.h"

/* A function that is to be probed. An IFUNC has one subject for each implementation. */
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

/* One probe on code, being resolved in one file. Its sites go to `out`. */
struct code_search {
	const struct probe_spec *probe;
	struct object *object;
	struct binary_functions functions;
	struct subjects subjects; /* in order of address */
	struct sites *out;
	struct error *err;
	struct plan_set plans;
	const char *last_name, *last_function; /* which the next site is likely to share */
};

/* Frees all but `functions`. */
void code_search_free(struct code_search *search);

/* One of the functions of lang/scopes.h. */
typedef int plan_maker(const struct probe_spec *probe, struct object *object, uint64_t link_address,
		       struct plan *out, struct error *err);

/* Makes a plan, and shares the result. The caller frees the plan either way. */
int plan_shared(struct code_search *search, plan_maker *make, uint64_t link_address,
		struct plan *out);

/*
 * Appends a site with no fields and returns it; the pointer is valid until the next call. Takes
 * over `name`, which is of base/shared.h. Returns NULL if `name` is NULL or memory ran out.
 */
struct site_spec *site_add(struct code_search *search, const char *name, uint64_t link_address);

/* Appends a refused site, which says why the function has no real one. Takes over both strings. */
int site_add_refusal(struct code_search *search, const char *name, uint64_t link_address,
		     char *refusal);

/* Returns "uprobe:NAME" or "uretprobe:NAME", for site_add(). */
const char *site_name_for(struct code_search *search, const char *function);

/*
 * These two append the fields that pairing needs, and are called in this order. They return false
 * if memory ran out.
 */
bool site_add_frame(struct site_spec *site, const struct binary_function *function,
		    struct fetch frame);
bool site_add_exit(struct site_spec *site, const struct binary_function *function,
		   const struct function_exit *exit);
