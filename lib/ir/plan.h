/* Fetch plans: how to compute each field of a hit from registers and memory. */
#pragma once

#include "base/map.h"
#include "ir/call_role.h"
#include "sdtrace.h"

#define PLAN_MAX_FIELDS 32
#define PLAN_OWN_FIELDS 5 /* the most of a plan's fields that pairing calls may take */
#define FETCH_MAX_STEPS 16

/* Registers go by their DWARF numbers, so that operands and DWARF locations meet here. */
#define FETCH_NO_REGISTER UINT16_MAX

enum fetch_op {
	FETCH_ADD,	   /* value += amount */
	FETCH_LOAD,	   /* value = `size` bytes at address value, extended */
	FETCH_NARROW,	   /* value = its own low `size` bytes, extended */
	FETCH_SHIFT_RIGHT, /* value >>= amount, unsigned */
};

struct fetch_step {
	enum fetch_op op;
	uint8_t size; /* 1, 2, 4 or 8 */
	bool is_signed;
	int64_t amount;
};

/*
 * A 64-bit value. It starts as base + index * scale + offset, plus the file's load bias and the
 * thread pointer where asked, and then goes through the steps. A vector register gives its low
 * 64 bits. It is plain data, which can be copied and compared.
 */
struct fetch {
	uint16_t base;
	uint16_t index;
	uint8_t scale;
	bool add_load_bias;
	bool add_thread_pointer;
	uint8_t step_count;
	int64_t offset;
	struct fetch_step steps[FETCH_MAX_STEPS];
};

static inline struct fetch fetch_register(uint16_t number)
{
	return (struct fetch){.base = number, .index = FETCH_NO_REGISTER, .scale = 1};
}

static inline struct fetch fetch_constant(int64_t value)
{
	struct fetch fetch = fetch_register(FETCH_NO_REGISTER);

	fetch.offset = value;
	return fetch;
}

/* Appends a step, folding it into the last where it can. False if the fetch is too long. */
MUST_CHECK bool fetch_append(struct fetch *fetch, struct fetch_step step);

bool fetch_reads_memory(const struct fetch *fetch);
bool fetch_equal(const struct fetch *a, const struct fetch *b);
uint64_t fetch_hash(const struct fetch *fetch);

/* What became of the variables that a field names, from the best to the most telling failure. */
enum name_lookup {
	NAME_FOUND, /* though it may have no value here; or the field names none */
	NAME_NOT_DESCRIBED,
	NAME_NOT_FOUND,
};

struct field {
	char *name;
	char *unavailable; /* why it can never be captured here, or NULL */
	enum sdtrace_type type;
	uint8_t lookup; /* enum name_lookup */
	uint8_t size;	/* a number's bytes; a FLOAT's value is its 2, 4 or 8 bytes of bits */
	/* Pairing needs the field, and the host does not get it. If it is the flags register, only
	 * the conditions have to be right. */
	bool is_own;
	bool is_return_key; /* the value is looked up, and its state captured; see return_table.h */
	bool has_length;    /* it is always set for BYTES */
	bool length_signed; /* a negative length makes the field unavailable */
	struct fetch value; /* the number, or the address of a STRING or of BYTES */
	struct fetch length; /* the most bytes to copy; a STRING also ends at its NUL */
};

static inline bool field_is_data(const struct field *field)
{
	return field->type == SDTRACE_TYPE_STRING || field->type == SDTRACE_TYPE_BYTES;
}

/* What a hit copies for unwinding. */
struct stack_plan {
	uint32_t size;		/* the most bytes of stack, a multiple of 8; 0 for no copy */
	uint8_t register_count; /* the registers are copied from DWARF's number 0 on */
	uint8_t stack_pointer;	/* its DWARF number */
};

/*
 * A plan owns its fields and their strings, alone or together with others that have the same. All
 * zeroes is an empty plan.
 */
struct plan {
	struct field *fields;
	uint32_t field_count;
	uint8_t filter_start; /* the filter's own fields, which the host does not get */
	uint8_t filter_count;
	bool is_shared; /* so the fields must not be changed in place */
	struct stack_plan stack;
};

bool plan_equal(const struct plan *a, const struct plan *b);

/*
 * One copy of each list of fields. A field is larger than all the rest of a site, and most of a
 * file's sites have one of a few lists. All zeroes is an empty set, and plans may outlive it.
 */
struct plan_set {
	struct map by_hash;
};

/* These two give the plan the set's copy of its fields, or its own. False if memory ran out. */
MUST_CHECK bool plan_share(struct plan *plan, struct plan_set *set);
MUST_CHECK bool plan_unshare(struct plan *plan);

void plan_set_free(struct plan_set *set);

/* If `unavailable` is given, each field of the copy is unavailable for that reason. The caller
 * frees `to`, even if memory ran out.
 */
MUST_CHECK bool plan_copy(struct plan *to, const struct plan *from, const char *unavailable);

static inline bool plan_has_return_key(const struct plan *plan)
{
	return plan->field_count && plan->fields[plan->field_count - 1].is_return_key;
}

void plan_free(struct plan *plan);

/* One instruction in one file and what to capture there. It owns all that it points to. */
struct site_spec {
	const char *name;     /* "python:gc__start"; of base/shared.h */
	const char *function; /* likewise, or NULL */
	char *refusal;	      /* why it can never be armed, or NULL */
	char *note;	      /* what figures from it leave out or include, or NULL */
	uint64_t link_address;
	uint64_t file_offset;
	uint64_t semaphore;	   /* link address of a checked 16-bit counter, or 0 */
	uint64_t semaphore_offset; /* its file offset, or 0 if the file does not back it */
	enum sdtrace_kind kind;
	struct flow flow;
	struct plan plan;
};

struct filter;

/* These limit one probe's sites in one file, and their fields, which take most of the memory. */
#define SITES_MAX 2500000
#define SITES_MAX_FIELDS 5000000

struct sites {
	struct site_spec *items;
	size_t count;
	size_t capacity;
	size_t settled_fields; /* the fields of all sites but the last, which may lack its plan */
	bool overflowed;
};

/* False if memory ran out, or if the list is over its limits, which sets `overflowed`. */
MUST_CHECK bool sites_push(struct sites *sites, struct site_spec site);

bool sites_are_too_many(const struct sites *sites);

/* Returns the filter if the site may apply it, or NULL if pairing needs each of its records. */
static inline const struct filter *site_own_filter(const struct site_spec *site,
						   const struct filter *filter)
{
	enum flow_role role = site->flow.role;

	return role == ROLE_HIT || role == ROLE_ENTRY || (role == ROLE_RETURN && !site->flow.copy)
		       ? filter
		       : NULL;
}

/* At a site with a return key, where its jump goes if that may be inside the function; or NULL. */
static inline const struct fetch *site_jump_target(const struct site_spec *site)
{
	const size_t from_end = 3; /* the pc and the key follow it */

	return site->flow.guard == GUARD_OUTSIDE
		       ? &site->plan.fields[site->plan.field_count - from_end].value
		       : NULL;
}

/* Appends a field that pairing needs. False if memory ran out. */
bool site_add_own_field(struct site_spec *site, struct fetch fetch);

/* The same for the field that is looked up; see return_table.h. */
bool site_add_return_key(struct site_spec *site, struct fetch fetch);

/* Takes over the note, and joins it to any other. False if it is NULL or memory ran out. */
MUST_CHECK bool site_add_note(struct site_spec *site, char *note);

void site_free(struct site_spec *site);
void sites_free(struct sites *sites);
