/* Operands on i386: "-4@%eax", "4@8(%ebp)", "-4@40+stats@GOTOFF(%ebx)". */
#include <elf.h>

#include "arch/dialect.h"
#include "arch/operand_att.h"

#define DWARF_EIP 8

/* No instruction can name %sil here, but an operand is never assembled, so compilers write it. */
static const struct register_row registers[] = {
	{.name = "eax", .number = 0, .size = 4},
	{.name = "ax", .number = 0, .size = 2},
	{.name = "al", .number = 0, .size = 1},
	{.name = "ah", .number = 0, .size = 1, .shift = 8},
	{.name = "ecx", .number = 1, .size = 4},
	{.name = "cx", .number = 1, .size = 2},
	{.name = "cl", .number = 1, .size = 1},
	{.name = "ch", .number = 1, .size = 1, .shift = 8},
	{.name = "edx", .number = 2, .size = 4},
	{.name = "dx", .number = 2, .size = 2},
	{.name = "dl", .number = 2, .size = 1},
	{.name = "dh", .number = 2, .size = 1, .shift = 8},
	{.name = "ebx", .number = 3, .size = 4},
	{.name = "bx", .number = 3, .size = 2},
	{.name = "bl", .number = 3, .size = 1},
	{.name = "bh", .number = 3, .size = 1, .shift = 8},
	{.name = "esp", .number = 4, .size = 4},
	{.name = "sp", .number = 4, .size = 2},
	{.name = "ebp", .number = 5, .size = 4},
	{.name = "bp", .number = 5, .size = 2},
	{.name = "bpl", .number = 5, .size = 1},
	{.name = "esi", .number = 6, .size = 4},
	{.name = "si", .number = 6, .size = 2},
	{.name = "sil", .number = 6, .size = 1},
	{.name = "edi", .number = 7, .size = 4},
	{.name = "di", .number = 7, .size = 2},
	{.name = "dil", .number = 7, .size = 1},
	{.name = "eip", .number = DWARF_EIP, .size = 4},
	{.name = "eflags", .number = 9, .size = 4},
	{.name = "xmm", .number = 21, .size = 8, .count = 8},
	{0},
};

static const struct nop nops[] = {
	{1, {0x90}},
	{0},
};

static const struct modifier modifiers[] = {
	{"ntpoff", SYMBOL_THREAD_OFFSET},
	{"gotoff", SYMBOL_GOT_OFFSET},
	{0},
};

static void parse(struct lexer *lexer, struct place *place)
{
	parse_att_operand(lexer, place, "%gs:", DWARF_EIP);
}

const struct dialect dialect_i386 = {
	.name = "i386",
	.elf_machine = EM_386,
	.word_size = 4,
	.thread_block = THREAD_BLOCK_BELOW,
	.registers = registers,
	.nops = nops,
	.modifiers = modifiers,
	.parse = parse,
};
