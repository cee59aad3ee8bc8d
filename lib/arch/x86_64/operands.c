/* Operands on x86-64: "-4@%eax", "8@16(%rbp,%rax,8)", "4@count(%rip)", "4@%fs:x@tpoff". */
#include <elf.h>

#include "arch/dialect.h"
#include "arch/operand_att.h"

#define DWARF_RIP 16

static const struct register_row registers[] = {
	{.name = "rax", .number = 0, .size = 8},
	{.name = "eax", .number = 0, .size = 4},
	{.name = "ax", .number = 0, .size = 2},
	{.name = "al", .number = 0, .size = 1},
	{.name = "ah", .number = 0, .size = 1, .shift = 8},
	{.name = "rdx", .number = 1, .size = 8},
	{.name = "edx", .number = 1, .size = 4},
	{.name = "dx", .number = 1, .size = 2},
	{.name = "dl", .number = 1, .size = 1},
	{.name = "dh", .number = 1, .size = 1, .shift = 8},
	{.name = "rcx", .number = 2, .size = 8},
	{.name = "ecx", .number = 2, .size = 4},
	{.name = "cx", .number = 2, .size = 2},
	{.name = "cl", .number = 2, .size = 1},
	{.name = "ch", .number = 2, .size = 1, .shift = 8},
	{.name = "rbx", .number = 3, .size = 8},
	{.name = "ebx", .number = 3, .size = 4},
	{.name = "bx", .number = 3, .size = 2},
	{.name = "bl", .number = 3, .size = 1},
	{.name = "bh", .number = 3, .size = 1, .shift = 8},
	{.name = "rsi", .number = 4, .size = 8},
	{.name = "esi", .number = 4, .size = 4},
	{.name = "si", .number = 4, .size = 2},
	{.name = "sil", .number = 4, .size = 1},
	{.name = "rdi", .number = 5, .size = 8},
	{.name = "edi", .number = 5, .size = 4},
	{.name = "di", .number = 5, .size = 2},
	{.name = "dil", .number = 5, .size = 1},
	{.name = "rbp", .number = 6, .size = 8},
	{.name = "ebp", .number = 6, .size = 4},
	{.name = "bp", .number = 6, .size = 2},
	{.name = "bpl", .number = 6, .size = 1},
	{.name = "rsp", .number = 7, .size = 8},
	{.name = "esp", .number = 7, .size = 4},
	{.name = "sp", .number = 7, .size = 2},
	{.name = "spl", .number = 7, .size = 1},
	{.name = "r", .number = 8, .size = 8, .first = 8, .count = 8},
	{.name = "r", .number = 8, .size = 4, .first = 8, .count = 8, .suffix = 'd'},
	{.name = "r", .number = 8, .size = 2, .first = 8, .count = 8, .suffix = 'w'},
	{.name = "r", .number = 8, .size = 1, .first = 8, .count = 8, .suffix = 'b'},
	{.name = "rip", .number = DWARF_RIP, .size = 8},
	{.name = "xmm", .number = 17, .size = 8, .count = 16},
	{.name = "rflags", .number = 49, .size = 8},
	{.name = "eflags", .number = 49, .size = 4},
	{0},
};

static const struct nop nops[] = {
	{1, {0x90}},
	{5, {0x0f, 0x1f, 0x44, 0x00, 0x00}}, /* the long forms leave room for a call or a jump */
	{10, {0x66, 0x2e, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00}},
	{0},
};

static const struct modifier modifiers[] = {
	{"tpoff", SYMBOL_THREAD_OFFSET},
	{"gotoff", SYMBOL_GOT_OFFSET},
	{0},
};

static void parse(struct lexer *lexer, struct place *place)
{
	parse_att_operand(lexer, place, "%fs:", DWARF_RIP);
}

const struct dialect dialect_x86_64 = {
	.name = "x86-64",
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.thread_block = THREAD_BLOCK_BELOW,
	.registers = registers,
	.nops = nops,
	.modifiers = modifiers,
	.parse = parse,
};
