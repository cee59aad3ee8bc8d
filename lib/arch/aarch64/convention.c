/* The procedure call standard for arm64, and Go's register-based convention. */
#include "arch/convention.h"

#define X0 0
#define X19 19
#define SP 31
#define V0 64
#define FOUR_FROM(first) (first), (first) + 1, (first) + 2, (first) + 3
#define EIGHT_FROM(first) FOUR_FROM(first), FOUR_FROM((first) + 4)
#define SIXTEEN_FROM(first) EIGHT_FROM(first), EIGHT_FROM((first) + 8)

#define TWO_WORDS 16

/*
 * A float, a vector, or an aggregate of up to four of one kind takes one vector register for each.
 * Returns how many, or 0 for any other type.
 */
static uint8_t count_floats(const struct value_layout *layout)
{
	const struct value_part *first = layout->parts;

	if (layout->by_reference || layout->part_count == 0 || first->kind == PART_INTEGER ||
	    first->size > TWO_WORDS || layout->size > 4U * first->size)
		return 0;

	unsigned int filled = 0;

	for (size_t i = 0; i < layout->part_count; i++) {
		if (layout->parts[i].kind != first->kind || layout->parts[i].size != first->size)
			return 0;
		filled |= 1U << (layout->parts[i].offset / first->size);
	}

	uint8_t count = (uint8_t)__builtin_popcount(filled);

	return (uint64_t)count * first->size == layout->size ? count : 0;
}

/* Once an argument does not fit, no later one of its class gets a register. */
static void take_registers(const struct register_list *list, uint8_t *used, uint8_t wanted,
			   size_t each_size, struct argument_place *out)
{
	out->in_memory = *used + wanted > list->count;
	for (size_t i = 0; !out->in_memory && i < wanted; i++)
		place_in_register(list->numbers[*used + i], i * each_size, each_size, out);
	*used = out->in_memory ? list->count : (uint8_t)(*used + wanted);
}

static bool place_argument(const struct value_layout *layout, struct call_state *call,
			   struct argument_place *out)
{
	const struct convention *own = &convention_aarch64;
	uint8_t floats = count_floats(layout);
	bool by_reference = !floats && (layout->by_reference || layout->size > TWO_WORDS);
	uint64_t size = by_reference ? CONVENTION_WORD : layout->size;
	uint64_t alignment =
		by_reference ? CONVENTION_WORD : MIN(layout->natural_alignment, TWO_WORDS);

	*out = (struct argument_place){.by_reference = by_reference};
	if (floats) {
		take_registers(&own->floats, &call->floats, floats, layout->parts->size, out);
	} else {
		if (alignment == TWO_WORDS)
			call->integers = (uint8_t)align_up(call->integers, 2);
		out->integer_words = (uint8_t)(align_up(size, CONVENTION_WORD) / CONVENTION_WORD);
		take_registers(&own->integers, &call->integers, out->integer_words, CONVENTION_WORD,
			       out);
	}
	if (out->in_memory)
		place_in_memory(size, alignment, call, out);
	return true;
}

/*
 * A result is where it would be as the first argument. But the address of one in memory is passed
 * in x8, which the function is free to overwrite.
 */
static bool place_result(const struct value_layout *layout, struct call_state *call,
			 struct argument_place *out)
{
	(void)call;
	place_argument(layout, &(struct call_state){0}, out);
	if (out->by_reference)
		out->piece_count = 0;
	return true;
}

const struct convention convention_aarch64 = {
	.integers = {8, {EIGHT_FROM(X0)}},
	.floats = {8, {EIGHT_FROM(V0)}},
	.integer_results = {2, {X0, X0 + 1}},
	.float_results = {4, {FOUR_FROM(V0)}},
	.preserved = {11, {EIGHT_FROM(X19), X19 + 8, X19 + 9, X19 + 10}},
	.code_address_mask = (UINT64_C(1) << 48) - 1,
	.stack_pointer = SP,
	.place_result = place_result,
	.place_argument = place_argument,
};

const struct convention convention_aarch64_go = {
	.integers = {16, {SIXTEEN_FROM(X0)}},
	.floats = {16, {SIXTEEN_FROM(V0)}},
	.integer_results = {16, {SIXTEEN_FROM(X0)}},
	.float_results = {16, {SIXTEEN_FROM(V0)}},
	.stack_pointer = SP,
	.argument_offset = 8, /* the caller keeps its return address at the bottom of its frame */
};
