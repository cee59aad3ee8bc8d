/* The types that the modules of lib/dwarf share. Nothing outside this folder includes this. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdio.h>

#include "dwarf/variables.h"
#include "elf/internal.h"

/* The limit on any nesting or chain of references, which damage can make endless. */
#define DIE_MAX_DEPTH 64
/* The limit on a walk through all inlined copies, which Rust nests deeper than anything else. */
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
	struct code_range first;       /* the piece of code that it is entered at */
	uint64_t prologue_end;	       /* 0 until it is needed */
	int64_t frame_size;	       /* as of the prologue's end; 0 until it is needed */
	struct call_sites *call_sites; /* NULL until they are needed */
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
 * A compilation unit. Get it from unit_at() or debug_each_unit(), which unpack it, and read its
 * split DWARF if it has any. Each split unit counts offsets from 0, so only a Dwarf_Die's `addr`
 * tells apart the entries of different units.
 */
struct unit {
	Dwarf_Die die;
	Dwarf_Die line_die; /* owns the line table: the same, or the skeleton of a split unit */
	Dwarf_Off offset;   /* of its header in .debug_info */
	bool is_kept;	    /* it has been unpacked for good */
	bool is_skeleton;   /* the split half has not been looked for yet */
	struct stand_in *stand_in;
	char *missing; /* why its split DWARF could not be had; or NULL */
	const char *producer;
	enum compiler compiler;
	bool has_code;
	bool rows_read;
	struct line_rows rows;
	bool indexed; /* the members below have been filled in */
	bool has_types;
	bool is_judged; /* the next member is known */
	bool looks_optimised;
	VEC(struct subprogram) subprograms;
	VEC(struct subprogram_range) ranges; /* by address */
};

struct unit_range {
	struct code_range range;
	size_t index;
};

struct global {
	Dwarf_Die die; /* to be read only after unit_keep() */
	const char *name;
	size_t unit;	      /* its position */
	size_t next;	      /* the position of the next global of this name, plus one */
	char *qualified_name; /* NULL until it is needed */
};

struct debug_info {
	Dwarf *dwarf;
	struct lazy_sections *lazy; /* NULL unless it is compressed */
	size_t borrowed;	    /* the position of the unit that is borrowed, plus one */
	bool is_damaged;	    /* not all units could be read, so none is used */
	struct object *supplement;  /* what dwz moved out of the file */
	Dwarf *supplement_dwarf;
	bool packages_sought;
	VEC(struct object *) packages; /* .dwp files */
	VEC(struct unit) units;
	VEC(struct unit_range) ranges; /* by address */
	struct map full_paths;	       /* by the address of libdw's name */

	bool globals_indexed;
	VEC(struct global) globals;
	struct map globals_by_name;

	struct decoder *decoder; /* these four are NULL until they are needed */
	struct callers *callers;
	struct inline_index *inlines;
	struct type_index *types;
};

/* Code that the linker discarded is described at address 0 or 1, or wraps around from the last. */
static inline bool code_is_kept(uint64_t start, uint64_t end)
{
	return start > 1 && start < end;
}

/* Some operations of an attribute, with no DW_OP_piece among them. */
struct expression_ops {
	Dwarf_Attribute *attribute;
	const Dwarf_Op *items;
	size_t count;
	bool is_wide; /* what they describe has at least 8 bytes */
};

/* A register plus an offset. */
struct register_sum {
	uint16_t base; /* FETCH_NO_REGISTER if the value has another form */
	int64_t offset;
};

enum location_kind {
	LOCATION_REGISTER,
	LOCATION_MEMORY,
	LOCATION_VALUE,
	LOCATION_BYTES, /* a constant of any size */
};

/* Where a variable is, or one piece of it. */
struct location {
	enum location_kind kind;
	ir_ref value; /* the address, or else the value */
	Dwarf_Block bytes;
	bool from_list; /* from a location list, so meant for this very address */
	bool is_piece;	/* set by location_find() */
	bool uses_caller;
	uint64_t registers; /* those that it uses; see register_bit() */

	/* What `value` is, if it has one of these forms. */
	struct register_sum sum;
	struct register_sum pointer; /* the word at that address */
	uint64_t link_address;	     /* or 0 */
};

static inline struct location location_of_kind(enum location_kind kind)
{
	return (struct location){
		.kind = kind, .sum.base = FETCH_NO_REGISTER, .pointer.base = FETCH_NO_REGISTER};
}

/* A register's bit in a set. Those with high numbers share one. */
static inline uint64_t register_bit(uint16_t number)
{
	return UINT64_C(1) << MIN(number, 63);
}

static inline bool op_names_register(const Dwarf_Op *op, uint64_t *number)
{
	*number = op->atom == DW_OP_regx ? op->number : (uint64_t)op->atom - DW_OP_reg0;
	return op->atom == DW_OP_regx || (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31);
}

static inline struct location_query location_query_at(struct object *object,
						      struct subprogram *subprogram,
						      uint64_t link_address, uint32_t view)
{
	return (struct location_query){.object = object,
				       .subprogram = subprogram,
				       .link_address = link_address,
				       .view = view};
}

#define VIEW_LAST UINT32_MAX
#define OPTIMISED_OUT "optimised out"
#define NO_ADDRESS "it is not in memory here, so it has no address"
