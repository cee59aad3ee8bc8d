/* The System V convention for x86-64, and Go's register-based one. */
#include "arch/convention.h"

/* clang-format off */
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15 };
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
	bool is_one_vector; /* both words are in one register */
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
		classes.is_one_vector |= part->kind != PART_INTEGER && part->size == TWO_WORDS;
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

/* Gives each word the next register of its class. */
static void take_registers(struct classes classes, const uint16_t *integers, const uint16_t *floats,
			   struct argument_place *out)
{
	for (unsigned int word = 0; word < 2; word++) {
		size_t offset = (size_t)word * CONVENTION_WORD;
		bool is_whole =
			classes.is_one_vector && classes.float_words == 1 && !classes.integer_words;

		if (classes.integer_words >> word & 1)
			place_in_register(*integers++, offset, CONVENTION_WORD, out);
		else if (classes.float_words >> word & 1)
			place_in_register(*floats++, offset, is_whole ? TWO_WORDS : CONVENTION_WORD,
					  out);
	}
	/* In a union of a vector and something else, compilers disagree about the upper half. */
	out->is_partial = classes.is_one_vector;
}

static bool place_result(const struct value_layout *layout, struct call_state *call,
			 struct argument_place *out)
{
	const struct convention *own = &convention_x86_64;
	struct classes classes = classify(layout);

	*out = (struct argument_place){0};
	/* The caller passes the address of a result in memory first, and gets it back. */
	if (layout->by_reference ||
	    (classes.in_memory && !(classes.uses_x87 && layout->is_complex))) {
		call->integers++;
		out->by_reference = true;
		place_in_register(RAX, 0, CONVENTION_WORD, out);
	} else if (!classes.uses_x87) {
		take_registers(classes, own->integer_results.numbers, own->float_results.numbers,
			       out);
	}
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

	*out = (struct argument_place){.by_reference = layout->by_reference};
	if (never_in_registers || call->integers + integers > own->integers.count ||
	    call->floats + floats > own->floats.count) {
		place_in_memory(layout->by_reference ? CONVENTION_WORD : layout->size,
				layout->by_reference ? CONVENTION_WORD : layout->alignment, call,
				out);
		out->integer_words = never_in_registers || floats ? 0 : integers;
		return classes.known;
	}
	take_registers(classes, own->integers.numbers + call->integers,
		       own->floats.numbers + call->floats, out);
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
	.preserved = {6, {RBX, RBP, R12, R13, R14, R15}},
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
