/* The System V convention for x86-64, and Go's register-based one. */
#include "arch/convention.h"

/* clang-format off */
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11 };
/* clang-format on */

#define XMM(n) (17 + (n))
#define XMM0_TO_7 XMM(0), XMM(1), XMM(2), XMM(3), XMM(4), XMM(5), XMM(6), XMM(7)
#define XMM0_TO_14 XMM0_TO_7, XMM(8), XMM(9), XMM(10), XMM(11), XMM(12), XMM(13), XMM(14)
#define GO_INTEGERS RAX, RBX, RCX, RDI, RSI, R8, R9, R10, R11

#define TWO_WORDS 16

/* How a value travels if registers are left. Bit N of a mask stands for its word N. */
struct classes {
	bool known;
	bool in_memory;
	bool uses_x87;
	unsigned int integer_words;
	unsigned int float_words;
};

static struct classes classify(const struct value_layout *layout)
{
	struct classes classes = {
		.known = true,
		.in_memory = layout->size > TWO_WORDS || layout->is_misaligned,
	};

	if (layout->by_reference)
		return (struct classes){.known = true, .integer_words = 1};
	for (size_t i = 0; i < layout->part_count; i++) {
		const struct value_part *part = &layout->parts[i];
		unsigned int word = 1U << (part->offset / CONVENTION_WORD);

		if (part->kind == PART_INTEGER)
			classes.integer_words |= part->size > CONVENTION_WORD ? word * 3 : word;
		else if (part->kind == PART_LONG_DOUBLE)
			classes.uses_x87 = true;
		else
			classes.float_words |= word;
		/* How a wide vector is passed depends on AVX, and compilers differ on tiny ones. */
		if (part->kind == PART_VECTOR && part->size == layout->size &&
		    (part->size > TWO_WORDS || part->size < CONVENTION_WORD))
			classes.known = false;
	}
	classes.float_words &= ~classes.integer_words;
	if (classes.uses_x87 && (classes.integer_words || classes.float_words))
		classes.in_memory = true;
	return classes;
}

static bool place_result(const struct value_layout *layout, struct call_state *call)
{
	struct classes classes = classify(layout);

	/* For a result in memory, the caller passes its address as a hidden first argument. */
	if (layout->by_reference ||
	    (classes.in_memory && !(classes.uses_x87 && layout->is_complex)))
		call->integers++;
	return classes.known;
}

static bool place_argument(const struct value_layout *layout, struct call_state *call,
			   struct argument_place *out)
{
	const struct convention *own = &convention_x86_64;
	struct classes classes = classify(layout);
	bool never_in_registers = classes.in_memory || classes.uses_x87;
	uint8_t integers = (uint8_t)__builtin_popcount(classes.integer_words);
	uint8_t floats = (uint8_t)__builtin_popcount(classes.float_words);

	*out = (struct argument_place){.number = FETCH_NO_REGISTER};
	if (never_in_registers || call->integers + integers > own->integers.count ||
	    call->floats + floats > own->floats.count) {
		place_in_memory(layout->by_reference ? CONVENTION_WORD : layout->size,
				layout->by_reference ? CONVENTION_WORD : layout->alignment, call,
				out);
		out->integer_words = never_in_registers || floats ? 0 : integers;
		return classes.known;
	}
	if (classes.integer_words & 1)
		out->number = own->integers.numbers[call->integers];
	else if (floats)
		out->number = own->floats.numbers[call->floats];
	out->integer_words = integers;
	call->integers += integers;
	call->floats += floats;
	return classes.known;
}

const struct convention convention_x86_64 = {
	.integers = {6, {RDI, RSI, RDX, RCX, R8, R9}},
	.floats = {8, {XMM0_TO_7}},
	.integer_results = {2, {RAX, RDX}},
	.float_results = {2, {XMM(0), XMM(1)}},
	.stack_pointer = RSP,
	.frame_offset = 8,
	.argument_offset = 8,
	.red_zone = 128,
	.place_result = place_result,
	.place_argument = place_argument,
};

const struct convention convention_x86_64_go = {
	.integers = {9, {GO_INTEGERS}},
	.floats = {15, {XMM0_TO_14}},
	.integer_results = {9, {GO_INTEGERS}},
	.float_results = {15, {XMM0_TO_14}},
	.stack_pointer = RSP,
	.frame_offset = 8,
	.argument_offset = 8,
};
