/* Operands on s390x: "-4@%r2", "8@160(%r15)", "4@0(%r1,%r2)", and a bare number for a constant. */
#include <elf.h>

#include "arch/dialect.h"
#include "arch/operand_lexer.h"

#define DWARF_F0 16

static const struct register_row registers[] = {
	{.name = "r", .number = 0, .size = 8, .count = 16},
	{.name = "f0", .number = DWARF_F0, .size = 8},
	{.name = "f2", .number = DWARF_F0 + 1, .size = 8},
	{.name = "f4", .number = DWARF_F0 + 2, .size = 8},
	{.name = "f6", .number = DWARF_F0 + 3, .size = 8},
	{.name = "f1", .number = DWARF_F0 + 4, .size = 8},
	{.name = "f3", .number = DWARF_F0 + 5, .size = 8},
	{.name = "f5", .number = DWARF_F0 + 6, .size = 8},
	{.name = "f7", .number = DWARF_F0 + 7, .size = 8},
	{.name = "f8", .number = DWARF_F0 + 8, .size = 8},
	{.name = "f10", .number = DWARF_F0 + 9, .size = 8},
	{.name = "f12", .number = DWARF_F0 + 10, .size = 8},
	{.name = "f14", .number = DWARF_F0 + 11, .size = 8},
	{.name = "f9", .number = DWARF_F0 + 12, .size = 8},
	{.name = "f11", .number = DWARF_F0 + 13, .size = 8},
	{.name = "f13", .number = DWARF_F0 + 14, .size = 8},
	{.name = "f15", .number = DWARF_F0 + 15, .size = 8},
	{0},
};

static const struct nop nops[] = {
	{4, {0x47, 0x00, 0x00, 0x00}},
	{2, {0x07, 0x00}},
	{0},
};

/* In an address, register 0 stands for the number 0. */
static uint16_t lex_address_register(struct lexer *lexer)
{
	lex_expect(lexer, "%");

	uint16_t number = lex_required_register(lexer).number;

	return number == 0 ? FETCH_NO_REGISTER : number;
}

static void parse_register(struct lexer *lexer, struct place *place)
{
	const struct operand *operand = lexer->operand;

	place->kind = PLACE_REGISTER;
	place->reg = lex_required_register(lexer);
	/* A short float fills the upper half of its register. */
	if (place->reg.number >= DWARF_F0 && operand->size == sizeof(float))
		place->reg.shift = 32;
}

static void parse(struct lexer *lexer, struct place *place)
{
	struct fetch *fetch = &place->fetch;

	if (lex_accept(lexer, "%")) {
		parse_register(lexer, place);
		return;
	}
	lex_expression(lexer, fetch);
	if (!lex_accept(lexer, "(")) {
		place->kind = PLACE_CONSTANT;
		if (fetch->add_load_bias)
			lex_refuse(lexer, "a bare symbol may be an address or a value to load");
		return;
	}

	place->kind = PLACE_MEMORY;
	if (lex_peek(lexer) != ',')
		fetch->base = lex_address_register(lexer);
	if (lex_accept(lexer, ",")) {
		fetch->index = fetch->base;
		fetch->base = lex_address_register(lexer);
	}
	lex_expect(lexer, ")");
}

const struct dialect dialect_s390x = {
	.name = "s390x",
	.elf_machine = EM_S390,
	.word_size = 8,
	.registers = registers,
	.nops = nops,
	.parse = parse,
};
