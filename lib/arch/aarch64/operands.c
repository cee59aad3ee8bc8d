/* Operands on arm64: "-4@x0", "8@[sp, 112]", "-1@[x0, x1]", and a bare number for a constant. */
#include <elf.h>

#include "arch/dialect.h"
#include "arch/operand_bracket.h"

static const struct register_row registers[] = {
	{.name = "x", .number = 0, .size = 8, .count = 31},
	{.name = "w", .number = 0, .size = 4, .count = 31},
	{.name = "fp", .number = 29, .size = 8},
	{.name = "lr", .number = 30, .size = 8},
	{.name = "sp", .number = 31, .size = 8},
	{.name = "wsp", .number = 31, .size = 4},
	{.name = "pc", .number = 32, .size = 8},
	{.name = "nzcv", .number = 33, .size = 1, .shift = 28},
	{.name = "xzr", .number = FETCH_NO_REGISTER, .size = 8},
	{.name = "wzr", .number = FETCH_NO_REGISTER, .size = 4},
	{.name = "v", .number = 64, .size = 8, .count = 32},
	{.name = "q", .number = 64, .size = 8, .count = 32},
	{.name = "d", .number = 64, .size = 8, .count = 32},
	{.name = "s", .number = 64, .size = 4, .count = 32},
	{.name = "h", .number = 64, .size = 2, .count = 32},
	{.name = "b", .number = 64, .size = 1, .count = 32},
	{0},
};

static const struct nop nops[] = {
	{4, {0x1f, 0x20, 0x03, 0xd5}}, /* code is little-endian in either byte order */
	{0},
};

const struct dialect dialect_aarch64 = {
	.name = "arm64",
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.thread_block = THREAD_BLOCK_AFTER_TWO_WORDS,
	.registers = registers,
	.nops = nops,
	.parse = parse_bracket_operand,
};
