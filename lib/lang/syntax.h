/* A probe's fields and its filter, as parsed. What their names mean is decided at each site. */
#pragma once

#include "base/bump.h"
#include "ir/builder.h"

#define SYNTAX_MAX_NESTING 80 /* of parentheses, calls and prefix operators */
#define SYNTAX_MAX_HEIGHT 128 /* operations on top of each other */
#define SYNTAX_MAX_USES 256   /* variables, members and elements in one probe */
#define SYNTAX_MAX_ARGUMENT 255
#define SYNTAX_MAX_NAME 127

/* A, B and C are the operands. */
enum __attribute__((packed)) syntax_kind {
	SYNTAX_NUMBER,	 /* the bits `number`, of `number_kind` */
	SYNTAX_STRING,	 /* `text` and `size` */
	SYNTAX_QUOTED,	 /* a string or a name, until the parser meets what it is part of */
	SYNTAX_NAME,	 /* the variable `text` */
	SYNTAX_LISTED,	 /* the field `number`; or A, if there is an A and the site has it */
	SYNTAX_ARGUMENT, /* `number` */
	SYNTAX_RESULT,	 /* `number` */
	SYNTAX_REGISTER, /* `text` */
	SYNTAX_CONTEXT,	 /* `number` is an enum ir_context */
	SYNTAX_GOROUTINE,
	SYNTAX_MEMBER,	/* A.text or A->text */
	SYNTAX_ELEMENT, /* A[B] */
	SYNTAX_ADDRESS, /* &A */
	SYNTAX_READ,	/* *A */
	SYNTAX_NEGATE,
	SYNTAX_COMPLEMENT,
	SYNTAX_ARITHMETIC, /* `number` is an enum ir_operator */
	SYNTAX_COMPARE,	   /* `number` is the set of orders for which it holds */
	SYNTAX_GLOB,	   /* likewise: ORDER_EQUAL, or ORDERS_UNEQUAL */
	SYNTAX_NOT,
	SYNTAX_AND,
	SYNTAX_OR,
	SYNTAX_CHOICE, /* A ? B : C */
	SYNTAX_CAST,   /* to `size` bytes of `number_kind` */
	SYNTAX_HEX,
	SYNTAX_STR, /* B, the length, is optional here and in buf() */
	SYNTAX_BUF,
	SYNTAX_SYMBOL,
	SYNTAX_ENTRY,
};

/* What a value is at every site. */
enum __attribute__((packed)) category {
	CATEGORY_ANY,
	CATEGORY_NUMBER,
	CATEGORY_FLOAT,
	CATEGORY_TEXT,
};

struct syntax {
	struct syntax *operands[3];
	const char *where; /* its operator or its own start, in the probe's text */
	const char *text;
	const char *dotted; /* "a.b", if this member could be a global of that name; or NULL */
	uint64_t number;
	size_t size;
	enum syntax_kind kind;
	enum category category;
	enum ir_kind number_kind;
	bool is_in_entry;
	uint16_t height;
	uint16_t use; /* of a name, a member or an element: its position among the uses */
};

struct field_request {
	const char *name;
	const struct syntax *value;
};

/* All zeroes is no fields and no filter. */
struct clauses {
	struct bump memory;
	VEC(struct field_request) fields;
	const struct syntax *filter;
	VEC(const struct syntax *) uses;    /* what a site may lack; operands come first */
	const struct syntax *last_argument; /* the highest argN of the fields, or NULL */
	bool reads_entry;
	bool names_symbols;
};

static inline bool syntax_is_integer_literal(const struct syntax *node)
{
	return node->kind == SYNTAX_NUMBER && !ir_kind_is_float(node->number_kind);
}
