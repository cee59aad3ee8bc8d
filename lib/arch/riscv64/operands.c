/* Operands on 64-bit RISC-V: "-4@a0", "8@-80(s0)", and a bare number for a constant. */
#include <elf.h>

#include "arch/dialect.h"
#include "arch/operand_lexer.h"

static const struct register_row registers[] = {
	{.name = "zero", .number = FETCH_NO_REGISTER, .size = 8},
	{.name = "x0", .number = FETCH_NO_REGISTER, .size = 8},
	{.name = "x", .number = 1, .size = 8, .first = 1, .count = 31},
	{.name = "ra", .number = 1, .size = 8},
	{.name = "sp", .number = 2, .size = 8},
	{.name = "gp", .number = 3, .size = 8},
	{.name = "tp", .number = 4, .size = 8},
	{.name = "t", .number = 5, .size = 8, .count = 3},
	{.name = "fp", .number = 8, .size = 8},
	{.name = "s", .number = 8, .size = 8, .count = 2},
	{.name = "a", .number = 10, .size = 8, .count = 8},
	{.name = "s", .number = 18, .size = 8, .first = 2, .count = 10},
	{.name = "t", .number = 28, .size = 8, .first = 3, .count = 4},
	{.name = "f", .number = 32, .size = 8, .count = 32},
	{.name = "ft", .number = 32, .size = 8, .count = 8},
	{.name = "fs", .number = 40, .size = 8, .count = 2},
	{.name = "fa", .number = 42, .size = 8, .count = 8},
	{.name = "fs", .number = 50, .size = 8, .first = 2, .count = 10},
	{.name = "ft", .number = 60, .size = 8, .first = 8, .count = 4},
	{0},
};

static const struct nop nops[] = {
	{2, {0x01, 0x00}}, /* compressed */
	{4, {0x13, 0x00, 0x00, 0x00}},
	{0},
};

#define LOW_BITS 12

/* "%lo(symbol)": the base holds the rest, and a load bias is whole pages. */
static void lex_low_bits(struct lexer *lexer, struct fetch *fetch)
{
	const int64_t sign = 1 << (LOW_BITS - 1);

	lex_expression(lexer, fetch);
	lex_expect(lexer, ")");
	fetch->offset = ((fetch->offset & (2 * sign - 1)) ^ sign) - sign;
	fetch->add_load_bias = false;
}

static void parse(struct lexer *lexer, struct place *place)
{
	if (lex_register(lexer, &place->reg)) {
		place->kind = PLACE_REGISTER;
		return;
	}
	if (lex_accept(lexer, "%lo("))
		lex_low_bits(lexer, &place->fetch);
	else if (lex_peek(lexer) != '(')
		lex_expression(lexer, &place->fetch);

	place->kind = lex_accept(lexer, "(") ? PLACE_MEMORY : PLACE_CONSTANT;
	if (place->kind == PLACE_MEMORY) {
		place->fetch.base = lex_required_register(lexer).number;
		lex_expect(lexer, ")");
	} else if (place->fetch.add_load_bias) {
		lex_refuse(lexer, "a bare symbol may be an address or a value to load");
	}
}

const struct dialect dialect_riscv64 = {
	.name = "riscv64",
	.elf_machine = EM_RISCV,
	.word_size = 8,
	.registers = registers,
	.nops = nops,
	.parse = parse,
};
