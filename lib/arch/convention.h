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

struct argument_place {
	bool in_memory;
	uint64_t offset;       /* if in memory: from the first argument there */
	uint8_t integer_words; /* how many of its words count as integer-class arguments */
	uint16_t number;       /* otherwise: its first register, if it has any */
};

struct convention {
	struct register_list integers;
	struct register_list floats;
	struct register_list integer_results;
	struct register_list float_results;
	uint16_t stack_pointer;
	uint8_t frame_offset;	 /* from the stack pointer to the frame address, at the start */
	uint8_t argument_offset; /* from the stack pointer to the first argument in memory */
	uint8_t red_zone;	 /* how far below the stack pointer memory is left alone */

	/*
	 * These two return false if the place depends on how the code was compiled. Both are NULL
	 * for Go.
	 */
	bool (*place_result)(const struct value_layout *layout, struct call_state *call);
	bool (*place_argument)(const struct value_layout *layout, struct call_state *call,
			       struct argument_place *out);
};

extern const struct convention convention_x86_64, convention_x86_64_go, convention_aarch64,
	convention_aarch64_go;

/* The integer-class argument at `index`, if every argument in memory is one word. */
struct fetch convention_integer_argument(const struct convention *convention, size_t index);

bool register_list_has(const struct register_list *list, uint16_t number);

/* For the conventions themselves: gives an argument the next free words of the stack. */
void place_in_memory(uint64_t size, uint64_t alignment, struct call_state *call,
		     struct argument_place *out);
