/* Operands on 32-bit Arm: "-4@r0", "4@[fp, #-8]", "-4@#1". */
#include <elf.h>

#include "arch/dialect.h"
#include "arch/operand_bracket.h"

/* The pc is left out: its value in an operand depends on an instruction that does not exist. */
static const struct register_row registers[] = {
	{.name = "r", .number = 0, .size = 4, .count = 15},
	{.name = "sb", .number = 9, .size = 4},
	{.name = "sl", .number = 10, .size = 4},
	{.name = "fp", .number = 11, .size = 4},
	{.name = "ip", .number = 12, .size = 4},
	{.name = "sp", .number = 13, .size = 4},
	{.name = "lr", .number = 14, .size = 4},
	{.name = "s", .number = 64, .size = 4, .count = 32},
	{.name = "d", .number = 256, .size = 8, .count = 32},
	{0},
};

static const struct nop nops[] = {
	{2, {0x00, 0xbf}},	       /* Thumb-2 */
	{2, {0xc0, 0x46}},	       /* Thumb: mov r8, r8 */
	{4, {0x00, 0xf0, 0x20, 0xe3}}, /* Arm */
	{4, {0x00, 0x00, 0xa0, 0xe1}}, /* before ARMv6K: mov r0, r0 */
	{2, {0xbf, 0x00}},	       /* the same four in big-endian code */
	{2, {0x46, 0xc0}},
	{4, {0xe3, 0x20, 0xf0, 0x00}},
	{4, {0xe1, 0xa0, 0x00, 0x00}},
	{0},
};

const struct dialect dialect_arm = {
	.name = "arm",
	.elf_machine = EM_ARM,
	.word_size = 4,
	.registers = registers,
	.nops = nops,
	.parse = parse_bracket_operand,
};
