/* Parameters, results and variables, from the DWARF of a file or of its debug file. */
#pragma once

#include "arch/convention.h"
#include "base/vec.h"
#include "elf/object.h"

#define POINTEES_MAX 12

/* The scalar that a pointer points to. Its type is 0 for anything else, such as a struct. */
struct pointee {
	uint8_t type; /* enum sdtrace_type; a string is a POINTER here */
	uint8_t size; /* 0 if no field can hold it */
};

struct variable {
	const char *name;     /* lives as long as the object; NULL if it has none */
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

/* "int (const char *name, ...)", allocated. NULL without DWARF for it, or if memory ran out. */
char *object_function_signature(struct object *object, uint64_t link_address);

/* ---- Calls. `function` is the link address of a function's start. ---- */

/* NULL if it is not known. */
const struct convention *object_convention(struct object *object, uint64_t function);

/* These append what the function is called with, as of its start. False if memory ran out. */
MUST_CHECK bool object_parameters(struct object *object, uint64_t function, struct variables *out);

/* The integer-class argument at `index`, with or without DWARF. */
void object_argument(struct object *object, uint64_t function, size_t index, struct variable *out);

/* As of a return, with or without DWARF. False, with that as the reason, if it returns nothing. */
bool object_result(struct object *object, uint64_t function, struct variable *out);

/* ---- Variables ---- */

/* A point in a program. Only the address is needed; object_line_places() knows the rest. */
struct code_place {
	uint64_t link_address;
	uint32_t line;	/* variables that are declared further down are not in scope */
	uint32_t view;	/* with a line: how many rows of the line table precede it at the address */
	bool at_start;	/* of a function, whose parameters are still as they were passed */
	uint64_t frame; /* the function or inlined copy whose variables come first, or 0 */
};

/* Appends the parameters and locals in scope. False if memory ran out. */
MUST_CHECK bool object_locals(struct object *object, const struct code_place *place,
			      struct variables *out);

/* A local, a global, or a local of a function that this one is inlined into; in that order. */
void object_variable(struct object *object, const struct code_place *place, const char *name,
		     struct variable *out);

/* Gives the name of each variable outside functions, without its namespace. */
void object_each_global(struct object *object, void (*visit)(void *context, const char *name),
			void *context);
