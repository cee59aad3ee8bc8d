/* Telling a function's literal pools and tables from its code, by what refers to them. */
#include "arch/aarch64/machine.h"

#define NO_BRANCH SIZE_MAX

/* Positions are offsets in the function. */
struct code_word {
	size_t zeroes_end;   /* of the run that starts here */
	size_t first_branch; /* the first branch that leads here */
	uint8_t literal_size;
	bool is_literal; /* even if only a prefetch says so */
	bool is_table;
};

/* Whether the address that an adr makes is loaded from. An adr also makes addresses of code. */
static bool is_loaded_from(const uint8_t *code, size_t size, size_t adr_at)
{
	unsigned int reg = rt_of(read_word(code + adr_at));

	for (size_t at = adr_at + WORD_SIZE; at + WORD_SIZE <= size; at += WORD_SIZE) {
		uint32_t word = read_word(code + at);

		if (is_load_or_store(word) && !is_literal(word) && rn_of(word) == reg)
			return true;
		if (is_b_or_bl(word) || is_to_register(word) ||
		    (is_data_constant(word) && rt_of(word) == reg))
			break;
	}
	return false;
}

static void note_reference(struct code_data *data, const uint8_t *code, size_t at)
{
	uint32_t word = read_word(code + at);
	uint64_t offset = relative_address(word, at);

	if (offset > data->size || offset % WORD_SIZE)
		return;

	struct code_word *target = &data->words[offset / WORD_SIZE];

	if (is_b_or_bl(word) || is_conditional(word)) {
		target->first_branch = MIN(target->first_branch, at);
	} else if (is_literal(word)) {
		target->is_literal = true;
		target->literal_size = (uint8_t)MAX(target->literal_size, literal_size(word));
	} else if (is_adr_or_adrp(word) && !is_adrp(word)) {
		target->is_table |= is_loaded_from(code, data->size, at);
	}
}

bool code_data_find(const uint8_t *code, size_t size, struct code_data *out)
{
	size_t count = size / WORD_SIZE;
	struct code_word *words = calloc(count + 1, sizeof(*words));

	*out = (struct code_data){words, size};
	if (!words)
		return false;
	for (size_t i = count + 1; i-- > 0;) {
		bool is_zero = i < count && !read_word(code + i * WORD_SIZE);

		words[i].zeroes_end = is_zero ? words[i + 1].zeroes_end : i * WORD_SIZE;
		words[i].first_branch = NO_BRANCH;
	}
	for (size_t i = 0; i < count; i++)
		note_reference(out, code, i * WORD_SIZE);
	return true;
}

/* Nothing gives a table's size. It ends where the code before it next branches to. */
static size_t table_size(const struct code_data *data, size_t offset)
{
	size_t end = offset;

	while (end < data->size && data->words[end / WORD_SIZE].first_branch >= offset)
		end += WORD_SIZE;
	return MIN(end, data->size) - offset;
}

/* Data is a literal pool or a table, and the zeroes that align it or the next function. */
size_t code_data_at(const struct code_data *data, size_t offset)
{
	const struct code_word *here = &data->words[offset / WORD_SIZE];
	const struct code_word *after_zeroes = &data->words[here->zeroes_end / WORD_SIZE];

	/* An earlier branch here proves that this is code. A later one may be data itself. */
	if (here->first_branch < offset)
		return 0;
	if (after_zeroes->is_table)
		return table_size(data, offset);
	if (here->literal_size)
		return here->literal_size;
	return after_zeroes->is_literal || here->zeroes_end == data->size
		       ? here->zeroes_end - offset
		       : 0;
}
