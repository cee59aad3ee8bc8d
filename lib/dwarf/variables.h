/* Parameters, results and variables, as lib/dwarf describes them to its users. */
#pragma once

#include "arch/convention.h"
#include "base/vec.h"
#include "elf/types.h"
#include "ir/builder.h"

/* A type in DWARF. It lives as long as its object. All zeroes stands for no type. */
struct type {
	void *entry, *unit; /* libdw's; see type_die() */
	uint32_t dimension; /* of an array of arrays: how many dimensions have been indexed away */
};

/* The frame and the instruction for which DWARF's locations are read. */
struct location_query {
	struct object *object;
	struct subprogram *subprogram; /* NULL for a global */
	uint64_t link_address;
	uint32_t view;	/* or VIEW_LAST */
	bool as_passed; /* at the function's start: take the first location given there */
	bool is_trial;	/* no value is wanted yet, so no caller is looked for */
	/* The hit is at the function's start, where the stack pointer is still that much higher. */
	int64_t stack_shift;
	const struct location_query *callee; /* if the hit is in a function that this one called */
};

/* Where a variable is. Only lib/dwarf looks inside. All zeroes leaves it to the operand's fetch. */
struct storage {
	enum {
		STORAGE_OPERAND,
		STORAGE_PASSED,	   /* by a calling convention */
		STORAGE_DESCRIBED, /* by a location in DWARF, which is lowered when it is read */
	} kind;
	union {
		struct {
			const struct convention *convention;
			struct argument_place place;
		} passed;
		struct {
			struct location_query query;
			void *entry, *unit; /* libdw's, of the variable */
			bool is_escaped;    /* the location is that of a pointer to the variable */
			bool uses_caller;
			uint64_t registers; /* see register_bit() */
		} described;
	};
};

struct variable {
	const char *name; /* lives as long as the object; NULL if it has none */
	struct type type; /* as declared, with any typedefs and qualifiers */
	/*
	 * Its size, and why nothing of it can be had. A scalar has its type here too, which may be
	 * POINTER, or STRING for a string's address. Read it with variable_read(), not by the
	 * fetch.
	 */
	struct operand value;
	bool is_array;
	bool is_compound;	 /* it is not one number or pointer of up to 8 bytes */
	enum name_lookup lookup; /* from object_variable() and object_global() */
	struct storage storage;
};

struct variables {
	struct variable *items;
	size_t count;
	size_t capacity;
};

/* A point in a program. Only the address is needed; object_line_places() knows the rest. */
struct code_place {
	uint64_t link_address;
	uint32_t line;	/* variables that are declared further down are not in scope */
	uint32_t view;	/* with a line: how many rows of the line table precede it at the address */
	bool at_start;	/* of a function, whose parameters are still as they were passed */
	uint64_t frame; /* the function or inlined copy whose variables come first, or 0 */
};

/* These two are in storage.c. Where they cannot give the value, they give an ir_fail(). */

/* Gives 1 to 8 bytes of the variable, zero-extended, wherever they are. */
ir_ref variable_read(const struct variable *variable, struct ir *ir, size_t offset, size_t size);

ir_ref variable_address(const struct variable *variable, struct ir *ir);
