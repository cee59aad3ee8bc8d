/* Operands on 64-bit PowerPC: a bare number is a register, "i5" a constant, "8(31)" memory. */
#include <elf.h>
#include <string.h>

#include "arch/dialect.h"
#include "arch/operand_lexer.h"

static const struct register_row registers[] = {
	{.name = "r", .number = 0, .size = 8, .count = 32},
	{.name = "", .number = 0, .size = 8, .count = 32},
	{0},
};

static const struct nop nops[] = {
	{4, {0x00, 0x00, 0x00, 0x60}},
	{4, {0x60, 0x00, 0x00, 0x00}},
	{0},
};

static struct named_register lex_gpr(struct lexer *lexer)
{
	lex_accept(lexer, "%");
	return lex_required_register(lexer);
}

/* As a base, register 0 stands for the number 0. */
static uint16_t as_base(struct named_register reg)
{
	return reg.number == 0 ? FETCH_NO_REGISTER : reg.number;
}

static bool accept_constant_mark(struct lexer *lexer)
{
	struct lexer ahead = *lexer;

	if (!lex_accept(&ahead, "i"))
		return false;

	char next = lex_peek(&ahead);

	return (next == '-' || (next >= '0' && next <= '9')) && lex_accept(lexer, "i");
}

static void parse(struct lexer *lexer, struct place *place)
{
	if (accept_constant_mark(lexer)) {
		place->kind = PLACE_CONSTANT;
		lex_expression(lexer, &place->fetch);
	} else if (memchr(lexer->at, '(', (size_t)(lexer->end - lexer->at))) {
		place->kind = PLACE_MEMORY;
		lex_expression(lexer, &place->fetch);
		lex_expect(lexer, "(");
		place->fetch.base = as_base(lex_gpr(lexer));
		lex_expect(lexer, ")");
	} else {
		place->kind = PLACE_REGISTER;
		place->reg = lex_gpr(lexer);
		if (!lex_accept(lexer, ","))
			return;
		/* "9,10" is the memory at the sum of two registers. */
		place->kind = PLACE_MEMORY;
		place->fetch.base = as_base(place->reg);
		place->fetch.index = lex_gpr(lexer).number;
	}
}

const struct dialect dialect_ppc64 = {
	.name = "ppc64",
	.elf_machine = EM_PPC64,
	.word_size = 8,
	.registers = registers,
	.nops = nops,
	.parse = parse,
};
