/* Calling conventions: where arguments are at a function's start, and results at its return. */
#pragma once

#include "plan/plan.h"

#define CONVENTION_WORD 8 /* only 64-bit conventions are known */

struct register_list {
	uint8_t count;
	uint16_t numbers[16]; /* DWARF's, in the order of use */
};

struct convention {
	struct register_list integers;
	struct register_list floats;
	struct register_list integer_results;
	struct register_list float_results;
	uint16_t stack_pointer;
	uint8_t frame_offset;	 /* from the stack pointer to the frame address, at the start */
	uint8_t argument_offset; /* from the stack pointer to the first argument in memory */
};

extern const struct convention convention_x86_64, convention_x86_64_go, convention_aarch64,
	convention_aarch64_go;

/* NULL if it is not known. */
const struct convention *convention_for(uint16_t elf_machine, bool is_64_bit, bool is_go);

/* The integer-class argument at `index`, if every argument in memory is one word. */
struct fetch convention_integer_argument(const struct convention *convention, size_t index);
