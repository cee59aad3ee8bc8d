/* Calling conventions: where arguments are at a function's start, and results at its return. */
#pragma once

#include "ir/plan.h"

#define CONVENTION_WORD 8 /* only 64-bit conventions are known */

struct register_list {
	uint8_t count;
	uint16_t numbers[16]; /* DWARF's, in the order of use */
};

enum part_kind {
	PART_INTEGER,
	PART_FLOAT,
	PART_LONG_DOUBLE,
	PART_VECTOR,
};

struct value_part {
	enum part_kind kind;
	uint8_t size;
	uint8_t offset;
};

#define LAYOUT_MAX_SIZE 64 /* nothing larger travels in registers */

/* All that a convention asks about a type. */
struct value_layout {
	uint64_t size;
	uint64_t alignment;
	uint64_t natural_alignment; /* without what is asked of a class as a whole */
	bool is_complex;
	bool has_array;
	bool is_misaligned; /* it is packed, and that moved a member */
	bool by_reference;  /* a C++ class that may not be copied bit by bit */
	size_t part_count;  /* its scalars, unless it is larger than LAYOUT_MAX_SIZE */
	struct value_part parts[LAYOUT_MAX_SIZE];
};

/* What the arguments so far have used up. All zeroes is the start of a call. */
struct call_state {
	uint8_t integers;
	uint8_t floats;
	uint64_t stack;
};

/* Some bytes of a value, which start at the lowest bit of a register. */
struct value_piece {
	uint16_t number; /* FETCH_NO_REGISTER if they are on the stack */
	uint16_t stack;	 /* and then their distance from the first argument there */
	uint8_t offset;
	uint8_t size;
};

#define PLACE_MAX_PIECES 32 /* Go may give one value all the registers of both kinds */

/* Where an argument is at a function's start, or a result at its return. */
struct argument_place {
	bool in_memory;
	bool by_reference;     /* the place is that of the value's address */
	bool is_partial;       /* what no piece has may be more than padding */
	uint8_t integer_words; /* how many of its words count as integer-class arguments */
	uint8_t piece_count;
	uint64_t offset; /* if in memory: from the first argument there */
	struct value_piece pieces[PLACE_MAX_PIECES]; /* otherwise, in order */
};

struct convention {
	struct register_list integers;
	struct register_list floats;
	struct register_list integer_results;
	struct register_list float_results;
	struct register_list preserved; /* across a call */
	uint64_t code_address_mask;	/* if a return address may be signed: its own bits */
	uint16_t stack_pointer;
	uint8_t frame_offset;	 /* from the stack pointer to the frame address, at the start */
	uint8_t argument_offset; /* from the stack pointer to the first argument in memory */
	uint8_t red_zone;	 /* how far below the stack pointer memory is left alone */

	/*
	 * These two return false if the place depends on how the code was compiled. Both are NULL
	 * for Go. A result has no pieces if it is in the x87's registers, or if it is passed by a
	 * reference that is gone at the return.
	 */
	bool (*place_result)(const struct value_layout *layout, struct call_state *call,
			     struct argument_place *out);
	bool (*place_argument)(const struct value_layout *layout, struct call_state *call,
			       struct argument_place *out);
};

extern const struct convention convention_x86_64, convention_x86_64_go, convention_aarch64,
	convention_aarch64_go;

/* The integer-class argument at `index`, if every argument in memory is one word. */
struct fetch convention_integer_argument(const struct convention *convention, size_t index);

bool register_list_has(const struct register_list *list, uint16_t number);

/* Returns the register of the value's first bytes, or FETCH_NO_REGISTER. */
uint16_t place_first_register(const struct argument_place *place);

/* Appends a piece, for which there must be room. */
void place_in_register(uint16_t number, uint64_t offset, uint64_t size, struct argument_place *out);

/* For the conventions themselves: gives an argument the next free words of the stack. */
void place_in_memory(uint64_t size, uint64_t alignment, struct call_state *call,
		     struct argument_place *out);
