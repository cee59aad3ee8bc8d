/* AT&T syntax: %REGISTER, $CONSTANT and [%SEGMENT:]DISPLACEMENT(%BASE,%INDEX,SCALE). */
#include "arch/operand_att.h"

#include "arch/dialect.h"
#include "arch/operand_lexer.h"

#include <string.h>

static uint16_t lex_address_register(struct lexer *lexer, struct place *place)
{
	lex_expect(lexer, "%");

	struct named_register reg = lex_required_register(lexer);

	if (reg.size < sizeof(uint32_t))
		lex_refuse(lexer, "its address is in a register of under 32 bits");
	place->address_size = MIN(place->address_size, reg.size);
	return reg.number;
}

static void lex_base_and_index(struct lexer *lexer, struct place *place)
{
	uint64_t scale = 1;

	if (lex_peek(lexer) != ',')
		place->fetch.base = lex_address_register(lexer, place);
	if (lex_accept(lexer, ",")) {
		place->fetch.index = lex_address_register(lexer, place);
		if (lex_accept(lexer, ",") && !lex_number(lexer, &scale))
			lex_refuse_syntax(lexer);
	}
	if (scale != 1 && scale != 2 && scale != 4 && scale != 8)
		lex_refuse(lexer, "its index has a scale other than 1, 2, 4 or 8");
	place->fetch.scale = (uint8_t)scale;
	lex_expect(lexer, ")");
}

/* "symbol(%rip)" is the symbol's address: the assembler would have subtracted the pc. */
static void drop_program_counter(struct lexer *lexer, struct fetch *fetch)
{
	if (!fetch->add_load_bias || fetch->index != FETCH_NO_REGISTER)
		lex_refuse(lexer, "it is relative to an instruction that was never assembled");
	fetch->base = FETCH_NO_REGISTER;
}

static bool is_intel_syntax(const struct lexer *lexer)
{
	struct lexer ahead = *lexer;
	struct named_register reg;

	if (memchr(ahead.at, '%', (size_t)(ahead.end - ahead.at)))
		return false;
	return lex_accept(&ahead, "OFFSET ") ||
	       memmem(ahead.at, (size_t)(ahead.end - ahead.at), " PTR ", 5) ||
	       (lex_register(&ahead, &reg) && !lex_peek(&ahead));
}

void parse_att_operand(struct lexer *lexer, struct place *place, const char *thread_segment,
		       uint16_t program_counter)
{
	struct fetch *fetch = &place->fetch;

	if (is_intel_syntax(lexer)) {
		lex_refuse(lexer, "it is in Intel syntax; build the file without -masm=intel");
		return;
	}
	if (lex_accept(lexer, "$")) {
		place->kind = PLACE_CONSTANT;
		lex_expression(lexer, fetch);
		return;
	}
	fetch->add_thread_pointer = lex_accept(lexer, thread_segment);
	if (!fetch->add_thread_pointer && lex_accept(lexer, "%")) {
		place->kind = PLACE_REGISTER;
		place->reg = lex_required_register(lexer);
		return;
	}

	place->kind = PLACE_MEMORY;
	if (lex_peek(lexer) != '(')
		lex_expression(lexer, fetch);
	if (!lex_accept(lexer, "("))
		return;
	lex_base_and_index(lexer, place);
	if (fetch->base == program_counter)
		drop_program_counter(lexer, fetch);
}
