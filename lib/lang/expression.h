/* Field expressions, as parsed. Every operator has one operand, so an expression is a chain. */
#pragma once

#include "base/vec.h"
#include "ir/plan.h"
#include "lang/probe_kind.h"
#include "lang/scanner.h"

#define EXPRESSION_MAX_OPERATIONS 12 /* leaves a fetch room for the operand's own steps */
#define EXPRESSION_MAX_DEPTH 32
#define EXPRESSION_MAX_ARGUMENT 255

enum source {
	SOURCE_NONE,
	SOURCE_ARGUMENT,
	SOURCE_REGISTER,
	SOURCE_CONSTANT,
	SOURCE_RESULT,
	SOURCE_VARIABLE,
};

enum operation_kind {
	OPERATION_ADD,
	OPERATION_READ,	     /* *EXPR: a scalar pointee, or else a pointer's width */
	OPERATION_READ_TYPE, /* a cast around *EXPR */
	OPERATION_CAST,
	OPERATION_HEX,
};

struct operation {
	enum operation_kind kind;
	enum sdtrace_type type; /* READ_TYPE, CAST */
	uint8_t size;
	uint64_t amount; /* ADD */
};

struct expression {
	enum source source;
	uint64_t number;   /* the argument's index, or the constant */
	char name[128];	   /* the register's or the variable's */
	const char *where; /* the source, in the probe's text */
	size_t operation_count;
	struct operation operations[EXPRESSION_MAX_OPERATIONS];
};

struct field_request {
	char *name;
	enum sdtrace_type data_type; /* STRING or BYTES; 0 for a number */
	struct expression value;
	struct expression length; /* of str() or buf(); SOURCE_NONE if there is none */
};

struct field_requests {
	struct field_request *items;
	size_t count;
	size_t capacity;
};

/* Parses from after the "(" of a field list to after its ")". */
int field_requests_parse(struct scanner *scanner, enum probe_kind kind, struct field_requests *out);

/* Parses one value, and names it by its text. The caller frees the name. */
int field_request_parse(struct scanner *scanner, enum probe_kind kind, struct field_request *out);

void field_requests_free(struct field_requests *requests);
