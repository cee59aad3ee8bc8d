/*
 * The typed values of an expression at one site.
 *
 * A value says where something is, and nothing is read until its word or its text is asked for. So
 * `a->b.c` reads the pointer and c, and a struct that lies in registers has members like any other.
 */
#pragma once

#include "dwarf/type_model.h"
#include "lang/scope.h"
#include "lang/syntax.h"

/* The state of lowering one probe at one site. */
struct lowering {
	struct ir *ir;
	const struct scope *scope;
	const struct clauses *clauses;
	struct value *fields; /* the listed ones, for the filter */
	struct bump variables;
	ir_ref stack_bottom, stack_top; /* at a return in Go: the goroutine's, at the entry */
	bool may_search;		/* other units, for a struct that is only declared */
	bool wants_few_labels; /* these are the default fields of a pattern, which has many sites */
};

enum __attribute__((packed)) holding {
	HELD_AS_WORD, /* `ref` is the value, extended as its type says */
	HELD_AS_TEXT,
	HELD_IN_MEMORY,	  /* at `offset` from the address `ref` */
	HELD_IN_VARIABLE, /* at `offset` in `variable` */
};

struct value {
	struct type_facts facts;  /* its kind, size and sign are set even without DWARF */
	struct type_facts target; /* of a pointer or an array that DWARF does not describe */
	const struct variable *variable;
	uint64_t offset;
	enum holding holding;
	ir_ref ref;
	ir_ref guard;	   /* fails where the value does not exist; or IR_NONE */
	ir_ref shown_text; /* what value_text() gave, once a field has asked */
	uint8_t bit_offset, bit_size;
	bool is_from_entry; /* the members above speak of the call's entry */
	bool is_address;    /* a pointer that is never shown as the text that it leads to */
	bool is_bytes;	    /* a text from buf() */
	bool is_literal;
	bool is_open_ended; /* an array that may run on past its declared length */
	bool is_lost;	    /* it has failed, and not even its type is known */

	/*
	 * If a name or a type was wrong, and `ref` says how. That is an error if no site does
	 * better.
	 */
	enum name_lookup mistake;
};

/* ---- Making values ---- */

struct value value_lost(ir_ref failure);
struct value value_mistake(enum name_lookup outcome, ir_ref failure);

struct value value_of_word(ir_ref word, enum type_kind kind, size_t size, bool is_signed);
struct value value_of_text(ir_ref text);
struct value value_in_memory(ir_ref address, struct type_facts facts);

/* It keeps a copy of the variable. */
struct value value_of_variable(struct lowering *lowering, const struct variable *variable);

/* The bytes at `offset` in a value, as another type. */
struct value value_part(const struct value *whole, uint64_t offset, struct type_facts facts);

static inline struct type_facts integer_facts(size_t size, bool is_signed)
{
	return (struct type_facts){.kind = TYPE_INTEGER, .size = size, .is_signed = is_signed};
}

/* ---- Reading them ---- */

/* What a pointer leads to, or an array's element. TYPE_VOID if that is not known. */
struct type_facts value_target(const struct value *value);

enum ir_kind value_kind(const struct value *value);

/* The value of a scalar. */
ir_ref value_word(struct lowering *lowering, const struct value *value);

ir_ref value_address(struct lowering *lowering, const struct value *value);

/* Where a hit finds what `address` points to. Go may have moved it since the call's entry. */
ir_ref current_address(struct lowering *lowering, ir_ref address);

size_t pointer_size(const struct lowering *lowering);

/* Makes the value fail for that reason unless the word `condition` is true. */
void value_require(struct lowering *lowering, struct value *value, ir_ref condition,
		   const char *reason);
