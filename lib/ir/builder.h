/*
 * Building a site's program.
 *
 * Nothing here fails. A value that cannot be had is an IR_FAIL with the reason, and so is whatever
 * is made of it, or is past a limit. A lack of memory is remembered until plan_make() reports it.
 * Equal nodes are one, constants are folded, and what no field or filter uses is dropped at the
 * end.
 */
#pragma once

#include "base/vec.h"
#include "ir/fetch.h"
#include "ir/node.h"
#include "sdtrace.h"

#define IR_MAX_NODES 8192
#define IR_MAX_WEIGHT 2048 /* of one value */
#define IR_MAX_ENTRIES 32

#define PLAN_MAX_FIELDS 32  /* with those of pairing, but without members */
#define PLAN_OWN_FIELDS 5   /* the most of those that pairing calls may take */
#define PLAN_MAX_MEMBERS 96 /* of all the structs and arrays together */

enum __attribute__((packed)) field_role {
	FIELD_SHOWN,
	FIELD_MEMBER,
	FIELD_ENTRY_VALUE, /* at a call's entry: what an IR_ENTRY of its return stands for */
	FIELD_OWN, /* pairing needs it; of the flags, only the conditions have to be right */
};

#define NO_FIELD UINT16_MAX

/* It has no padding. */
struct field {
	uint32_t name; /* its place among the texts */
	uint32_t first_label, label_count;
	ir_ref value;	 /* IR_NONE for a struct or an array, unless that is unavailable */
	uint16_t parent; /* of a member; or NO_FIELD */
	uint16_t first_member, member_count; /* only in a finished program */
	uint8_t type;			     /* enum sdtrace_type */
	uint8_t size; /* a number's bytes; a FLOAT's value is its 2, 4 or 8 bytes of bits */
	enum field_role role;
	uint8_t entry; /* the number of a FIELD_ENTRY_VALUE */
};

/* An enum's name for a value. */
struct label {
	uint64_t value;
	uint64_t name;
};

/* What became of a name in the probe's text, from the best to the most telling failure. */
enum name_lookup {
	NAME_FOUND, /* though it may have no value here */
	NAME_NOT_DESCRIBED,
	NAME_NOT_FOUND,
};

struct lookup {
	uint32_t reason;  /* its place among the texts */
	uint16_t use;	  /* which name it is about, as lib/lang numbers them */
	uint16_t outcome; /* enum name_lookup */
};

/* A program in the making. All zeroes is an empty one. */
struct ir {
	VEC(struct ir_node) nodes;
	struct bytes texts;
	VEC(struct field) fields;
	VEC(struct label) labels;
	VEC(struct lookup) lookups;
	ir_ref filter; /* or IR_NONE */
	unsigned int entry_count;
	unsigned int member_count;
	bool out_of_memory;
};

void ir_free(struct ir *ir);

#define AUTO_IR __attribute__((cleanup(ir_free)))

/* ---- Looking at values. What these return is valid until the next change. ---- */

const struct ir_node *ir_node(const struct ir *ir, ir_ref ref);

/* Why the value always fails, or NULL. */
const char *ir_failure(const struct ir *ir, ir_ref ref);

bool ir_is_constant(const struct ir *ir, ir_ref ref, uint64_t *out);

/* ---- Words ---- */

ir_ref ir_fail(struct ir *ir, const char *format, ...) PRINTF_LIKE(2, 3);
ir_ref ir_constant(struct ir *ir, uint64_t number);
ir_ref ir_register(struct ir *ir, uint16_t dwarf_number);
ir_ref ir_context(struct ir *ir, enum ir_context context);

/* `size` is 1, 2, 4 or 8. */
ir_ref ir_load(struct ir *ir, ir_ref address, size_t size, bool is_signed);
ir_ref ir_extend(struct ir *ir, ir_ref value, size_t size, bool is_signed);

ir_ref ir_arithmetic(struct ir *ir, enum ir_operator how, ir_ref a, enum ir_kind a_kind, ir_ref b,
		     enum ir_kind b_kind);

/* Two shorthands for unsigned integers. */
ir_ref ir_operate(struct ir *ir, enum ir_operator how, ir_ref a, ir_ref b);
ir_ref ir_offset(struct ir *ir, ir_ref a, int64_t amount);

/* Only the chosen operand is evaluated, so && and || are made of this too. */
ir_ref ir_select(struct ir *ir, ir_ref condition, ir_ref if_true, ir_ref if_false);

/* 1 if the word is not 0, or else 0. */
ir_ref ir_truth(struct ir *ir, ir_ref value);

/*
 * At a return: the word or the text that `at_entry` had at the call's entry, whose registers it
 * names. It must not hold another such value, or the duration. These are numbered as they are made,
 * so the programs for all the entries of one function have to make them in the same order.
 */
ir_ref ir_entry(struct ir *ir, ir_ref at_entry);

ir_ref ir_fetch(struct ir *ir, const struct fetch *fetch);

/* ---- Texts ---- */

ir_ref ir_literal(struct ir *ir, const char *data, size_t size);

struct text_form {
	uint8_t unit; /* 1; or 2 for UTF-16 and 4 for UTF-32, which become UTF-8 */
	bool ends_at_nul;
	bool length_signed; /* so a negative length fails */
};

/* `length` counts units. It may be IR_NONE if the text ends at a NUL. */
ir_ref ir_text(struct ir *ir, ir_ref address, ir_ref length, struct text_form form);

ir_ref ir_symbol(struct ir *ir, ir_ref address);

/* It fails where a text was cut too short to tell. A pattern has to be a literal. */
ir_ref ir_match(struct ir *ir, ir_ref text, ir_ref other, bool is_glob);

/* ---- What the program is for ---- */

struct field_form {
	const char *name;
	enum sdtrace_type type;
	size_t size;  /* of a number */
	ir_ref value; /* for a STRUCT or an ARRAY, IR_NONE or a failure */
};

/*
 * Appends a field, or with a `parent` other than NO_FIELD a member of one, and returns its number.
 * The caller keeps within PLAN_MAX_FIELDS and PLAN_MAX_MEMBERS.
 */
uint16_t ir_add_field(struct ir *ir, uint16_t parent, struct field_form form);

/* Names a value of the field that was added last. Of two names for a value, the first counts. */
void ir_add_label(struct ir *ir, uint64_t value, const char *name);

/* Hits are kept where the word is not 0. One for which it fails is counted as a filter's error. */
void ir_set_filter(struct ir *ir, ir_ref condition);

/* Keeps what became of a name, for the error that follows if no site has it. */
void ir_note_lookup(struct ir *ir, uint16_t use, enum name_lookup outcome, const char *reason);

/* ---- For the rest of this folder ---- */

/* Adds any node. Its operands and texts are this program's. */
ir_ref ir_add(struct ir *ir, struct ir_node node);

/* Returns the place of a copy among the texts. */
uint32_t ir_keep_text(struct ir *ir, const char *data, size_t size);
