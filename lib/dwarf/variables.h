/* Parameters, results and variables, as lib/dwarf describes them to its users. */
#pragma once

#include "arch/convention.h"
#include "base/vec.h"
#include "elf/types.h"

/* A type in DWARF. It lives as long as its object. All zeroes stands for no type. */
struct type {
	void *entry, *unit; /* libdw's; see type_die() */
	uint32_t dimension; /* of an array of arrays: how many dimensions have been indexed away */
};

#define POINTEES_MAX 12

/* The scalar that a pointer points to. Its type is 0 for anything else, such as a struct. */
struct pointee {
	uint8_t type; /* enum sdtrace_type; a string is a POINTER here */
	uint8_t size; /* 0 if no field can hold it */
};

struct variable {
	const char *name;     /* lives as long as the object; NULL if it has none */
	struct type type;     /* as declared, with any typedefs and qualifiers */
	struct operand value; /* its type may also be POINTER, or STRING for a string's address */
	bool is_array;	      /* `value` is its address, which only an expression can use */
	bool has_length;      /* a Go string */
	struct fetch length;
	enum name_lookup lookup;	       /* from object_variable() */
	struct pointee pointees[POINTEES_MAX]; /* of *v, of **v, and so on */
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
