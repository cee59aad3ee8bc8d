/* Arm's syntax: REGISTER, [#]CONSTANT, [BASE], [BASE, [#]OFFSET] and [BASE, INDEX, lsl [#]N]. */
#include "arch/operand_bracket.h"

#include "arch/dialect.h"
#include "arch/operand_lexer.h"

#define MAX_INDEX_SHIFT 7 /* what a fetch's scale can hold */
#define LOW_12_BITS 0xfff

static void lex_index(struct lexer *lexer, struct place *place, struct named_register index)
{
	uint64_t shift = 0;

	if (index.size < lexer->dialect->word_size)
		lex_refuse(lexer, "its index register would have to be extended first");
	if (lex_accept(lexer, ",")) {
		lex_expect(lexer, "lsl");
		lex_accept(lexer, "#");
		if (!lex_number(lexer, &shift))
			lex_refuse_syntax(lexer);
	}
	if (shift > MAX_INDEX_SHIFT) {
		lex_refuse(lexer, "its index is shifted by more than %d bits", MAX_INDEX_SHIFT);
		return;
	}
	place->fetch.index = index.number;
	place->fetch.scale = (uint8_t)(1U << shift);
}

static void lex_offset(struct lexer *lexer, struct fetch *fetch)
{
	lex_accept(lexer, "#");

	bool within_page = lex_accept(lexer, ":lo12:");

	lex_expression(lexer, fetch);
	if (within_page) {
		/* The base holds the symbol's page, and a load bias is whole pages. */
		fetch->offset &= LOW_12_BITS;
		fetch->add_load_bias = false;
	}
}

void parse_bracket_operand(struct lexer *lexer, struct place *place)
{
	struct named_register index;

	if (lex_register(lexer, &place->reg)) {
		place->kind = PLACE_REGISTER;
		return;
	}
	if (!lex_accept(lexer, "[")) {
		bool marked = lex_accept(lexer, "#");

		place->kind = PLACE_CONSTANT;
		lex_expression(lexer, &place->fetch);
		if (place->fetch.add_load_bias && !marked)
			lex_refuse(lexer, "a bare symbol may be an address or a literal to load");
		return;
	}

	place->kind = PLACE_MEMORY;
	place->fetch.base = lex_required_register(lexer).number;
	if (lex_accept(lexer, ",")) {
		if (lex_register(lexer, &index))
			lex_index(lexer, place, index);
		else
			lex_offset(lexer, &place->fetch);
	}
	lex_expect(lexer, "]");
}
