/* What the files that read DWARF share. Nothing outside this folder includes this. */
#pragma once

#include <dwarf.h>
#include <stdio.h>

#include "dwarf/variables.h"
#include "elf/internal.h"
#include "elf/names.h"

/* Of any nesting or chain of references, which damage can make endless. */
#define DIE_MAX_DEPTH 64
/* Of a walk through all inlined copies, which Rust nests deeper than anything else. */
#define DIE_MAX_NESTING 256

enum compiler {
	COMPILER_OTHER,
	COMPILER_GCC,
	COMPILER_CLANG,
	COMPILER_GO,
};

struct unit;

/* A function that has code. */
struct subprogram {
	Dwarf_Die die;
	struct unit *unit;
	struct code_range first; /* the piece of code that it is entered at */
	uint64_t body;		 /* where its prologue ends; 0 until it is needed */
	int64_t frame_size;	 /* from the stack pointer to the frame address there; likewise */
};

struct subprogram_range {
	struct code_range range;
	size_t index;
};

/* A row of a line table. Of several at one address, all but the last have an empty range. */
struct line_row {
	struct code_range range;
	const char *source; /* as libdw names it; or NULL */
	uint32_t line;
	uint32_t column;
	uint32_t view; /* how many rows precede it at its address */
	bool is_statement;
	bool ends_prologue;
};

struct line_rows {
	struct line_row *items;
	size_t count;
	size_t capacity;
};

/*
 * Reach one through unit_at() or debug_each_unit(), which read its split DWARF if it has any. Each
 * split unit counts offsets from 0, so only `addr` tells apart the entries of different units.
 */
struct unit {
	Dwarf_Die die;
	Dwarf_Die line_die; /* owns the line table: the same, or the skeleton of a split unit */
	bool is_skeleton;   /* and its other half has not been looked for yet */
	struct stand_in *stand_in;
	char *missing; /* why its split DWARF could not be had; or NULL */
	const char *producer;
	enum compiler compiler;
	bool has_code;
	bool rows_read;
	struct line_rows rows;
	bool indexed; /* what follows has been filled in */
	bool has_types;
	VEC(struct subprogram) subprograms;
	VEC(struct subprogram_range) ranges; /* by address */
};

struct unit_range {
	struct code_range range;
	size_t index;
};

struct global {
	Dwarf_Die die;
	size_t next;	      /* of the same name, plus one */
	char *qualified_name; /* NULL until it is needed */
};

struct debug_info {
	Dwarf *dwarf;
	struct object *supplement; /* what dwz moved out of the file */
	Dwarf *supplement_dwarf;
	bool packages_sought;
	VEC(struct object *) packages; /* .dwp files */
	VEC(struct unit) units;
	VEC(struct unit_range) ranges; /* by address */
	struct map full_paths;	       /* by the address of libdw's name */

	bool globals_indexed;
	VEC(struct global) globals;
	struct map globals_by_name;
	bool slots_known;
	struct map data_slots; /* from a variable's link address to its word in the GOT */

	struct decoder *decoder; /* both are NULL until they are needed */
	struct callers *callers;
	struct inline_index *inlines; /* likewise */
};

/* Code that the linker discarded is described at address 0 or 1, or wraps around from the last. */
static inline bool code_is_kept(uint64_t start, uint64_t end)
{
	return start > 1 && start < end;
}

/* debug_info.c: all give NULL where there is none. What they return lives as long as the object. */
struct object *debug_source(struct object *object); /* itself, or its debug file */
struct debug_info *object_debug_info(struct object *object);
struct decoder *debug_decoder(struct object *object); /* none for a foreign architecture */
struct unit *unit_at(struct object *object, uint64_t link_address);
struct subprogram *subprogram_at(struct object *object, uint64_t link_address);

/* The unit after `previous`, or the first for NULL. */
struct unit *unit_next(struct object *object, struct unit *previous);

#define debug_each_unit(unit_, object) \
	for (struct unit *unit_ = NULL; ((unit_) = unit_next(object, unit_));)

/* Only one that starts there, and whose DWARF tells its parameters and its result. */
struct subprogram *subprogram_described(struct object *object, uint64_t link_address);

/* Whether the compiler followed its variables from place to place. False if in doubt. */
bool subprogram_is_optimised(struct subprogram *subprogram);

/* split_units.c: the name is NULL unless the entry is the root of a skeleton. */
const char *skeleton_dwo_name(Dwarf_Die *die);
/* Makes the unit's `die` that of its split half, or else sets `missing`. */
void split_unit_join(struct object *object, struct unit *unit);
void stand_in_free(struct stand_in *stand_in);

/* dies.c */
#define die_each_child(child, parent)                                                          \
	for (Dwarf_Die child, *more_##child = die_first_child(parent, &(child)); more_##child; \
	     more_##child = die_next_sibling(&(child)))

Dwarf_Die *die_first_child(Dwarf_Die *parent, Dwarf_Die *out);
Dwarf_Die *die_next_sibling(Dwarf_Die *die);

/* The child that is the entry at `offset`, or holds it. */
bool die_child_towards(Dwarf_Die *parent, Dwarf_Off offset, Dwarf_Die *out);

/* Visits the descendants in order, but not those of a DIE for which `visit` returns false. */
void die_walk(Dwarf_Die *parent, bool (*visit)(void *context, Dwarf_Die *die), void *context);

/* The same, deeper and with the depth, which is 0 for a child. */
void die_walk_nested(Dwarf_Die *parent, bool (*visit)(void *context, Dwarf_Die *die, size_t depth),
		     void *context);

/* "outer::inner::name", allocated, for an entry that has a name. NULL if memory ran out. */
char *die_qualified_name(Dwarf_Die *die);

/* These look through abstract origins and specifications. */
const char *die_linkage_name(Dwarf_Die *die); /* or NULL */
bool die_expression(Dwarf_Die *die, unsigned int attribute, Dwarf_Attribute *out);
bool die_flag(Dwarf_Die *die, unsigned int attribute);
uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t otherwise);
bool die_type(Dwarf_Die *die, Dwarf_Die *out); /* false for void; `out` may be `die` */

/* What an inlined copy, a clone or one of their variables is an instance of; or else itself. */
Dwarf_Die die_origin(Dwarf_Die *die);

/* The same, and from a definition on to its declaration. */
Dwarf_Die die_declaration(Dwarf_Die *die);

/* DW_LANG_* of the source that it comes from, which link-time optimisation hides from `unit`. */
int die_language(Dwarf_Die *die, struct unit *unit);
bool language_is_c(int language);
bool language_is_cxx(int language);

/* types.c */
#define variable_refuse(variable, ...)                                                      \
	((void)snprintf((variable)->value.unreadable, sizeof((variable)->value.unreadable), \
			__VA_ARGS__))

static inline bool variable_is_readable(const struct variable *variable)
{
	return !variable->value.unreadable[0];
}

/* Strips typedefs and qualifiers. False for void. */
bool type_peel(Dwarf_Die *type);
/* Of one dimension of an array that counts from 0. 0 if it is not a constant. */
uint64_t subrange_length(Dwarf_Die *range);

/* Starts a variable with the name and type that `die` declares. False if no field can hold it. */
bool variable_declare(Dwarf_Die *die, struct variable *out);

/* Each completes a declared variable: from the low bytes of a value, or from an address. */
void variable_set_value(struct variable *variable, struct fetch value);
void variable_set_address(struct variable *variable, struct fetch address);

/* shapes.c: of the type that `die` declares. False if DWARF does not tell enough. */
bool type_shape(Dwarf_Die *die, const struct unit *unit, struct value_shape *out);

/* locations.c */
struct location {
	enum {
		LOCATION_REGISTER,
		LOCATION_MEMORY,
		LOCATION_VALUE
	} kind;
	struct fetch fetch; /* the address, or else the value */
	bool from_list;	    /* so it is meant for this very address */
};

struct location_query {
	struct object *object;
	struct subprogram *subprogram; /* NULL for a global */
	uint64_t link_address;
	uint32_t view;	/* or VIEW_LAST */
	bool as_passed; /* at the function's start: the first of what is said about that address */
};

#define VIEW_LAST UINT32_MAX
#define OPTIMISED_OUT "optimised out"

/* Where `size` bytes at `offset` of a variable are. Returns NULL, or why that is not known. */
const char *location_find(const struct location_query *query, Dwarf_Die *die, size_t offset,
			  size_t size, struct location *out);

/* Declares a variable and completes it from its location. */
void variable_locate(const struct location_query *query, Dwarf_Die *die, struct variable *out);

/* location_ops.c: computes an expression of `attribute`. Returns NULL, or why it cannot. */
const char *location_compute(const struct location_query *query, Dwarf_Attribute *attribute,
			     const Dwarf_Op *ops, size_t count, struct location *out);

/* Whether the DIE has a location that is a list. */
bool location_is_list(Dwarf_Die *die);

/* parameters.c: whether the compiler, seeing all its callers, may have changed how it is called. */
bool subprogram_may_be_changed(struct object *object, struct subprogram *subprogram);

struct parameter {
	Dwarf_Die declared;
	Dwarf_Die located; /* the same, or this copy's own entry for it */
	bool is_placed;	   /* the convention says where it goes */
	struct argument_place place;
	bool has_arrival; /* the prologue shows where it came from */
	struct argument_place arrival;
	size_t first_word; /* the N of its argN, if it has integer words */
};

struct parameters {
	struct parameter *items;
	size_t count;
	size_t capacity;
	bool is_variadic;
};

/* In the order of the source. False if memory ran out. */
bool parameters_collect(struct subprogram *subprogram, struct parameters *out);

/* Go's results are parameters too. */
bool parameter_is_result(Dwarf_Die *die);

/* callers.c: whether its callers show that a function still leaves its result in a register. */
bool result_is_delivered(struct object *object, struct subprogram *subprogram, uint16_t number);
void callers_free(struct callers *callers);

/* inline_index.c */
void inline_index_free(struct inline_index *index);

/* signature.c: allocated; NULL if memory ran out. */
char *subprogram_signature(struct subprogram *subprogram);

/* prologue.c */
uint64_t subprogram_body(struct subprogram *subprogram);

/* Whether a register that the function uses as its frame base has been set up, and still is. */
bool frame_base_holds(const struct location_query *query, uint16_t number);

/* line_table.c: the rows of the code that the linker kept, by address. */
const struct line_rows *unit_rows(struct unit *unit);

/* The position of the first row at or after an address. */
static inline size_t rows_before(const struct line_rows *rows, uint64_t link_address)
{
	return link_address ? ranges_up_to(rows, link_address - 1) : 0;
}

static inline bool row_has_line(const struct line_row *row)
{
	return row->source && row->line > 0 && row->line <= INT32_MAX;
}

static inline bool row_starts_statement(const struct line_row *row)
{
	return row->is_statement && row_has_line(row);
}

/* lines.c */
const char *source_path(struct debug_info *info, struct unit *unit, const char *name);

/* globals.c: false if there is none of that name. */
bool global_find(struct object *object, struct subprogram *from, const char *name,
		 struct variable *out);
