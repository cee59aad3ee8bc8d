/* Fetch plans: how to compute each field of a hit from registers and memory. */
#pragma once

#include "base/map.h"
#include "ir/fetch.h"
#include "sdtrace.h"

#define PLAN_MAX_FIELDS 32
#define PLAN_OWN_FIELDS 5 /* the most of a plan's fields that pairing calls may take */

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

/* Appends a field that pairing needs. False if memory ran out. */
MUST_CHECK bool plan_add_own_field(struct plan *plan, const struct fetch *fetch,
				   bool is_return_key);

static inline bool plan_has_return_key(const struct plan *plan)
{
	return plan->field_count && plan->fields[plan->field_count - 1].is_return_key;
}

void plan_free(struct plan *plan);
