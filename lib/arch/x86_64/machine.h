/* What the x86-64 files share: the kernel's view of registers, and the parts of an instruction. */
#pragma once

#include <sys/user.h>

#include "arch/code.h"
#include "arch/x86_64/emit.h"

#define DWARF_RBX 3
#define DWARF_RBP 6
#define DWARF_RSP 7
#define DWARF_RIP 16
#define DWARF_XMM0 17
#define DWARF_XMM15 32
#define DWARF_RFLAGS 49

/* Of %rflags, at least the bits that a branch tests. A trampoline has only those. */
#define DWARF_CONDITIONS 56 /* the ABI leaves this number unused */

#define WIDEST_ACCESS 64
#define MOST_TRAP_SIZE 32 /* of a retpoline's loop that catches speculation, with its padding */

#define FLAG_CARRY 0x001U
#define FLAG_PARITY 0x004U
#define FLAG_ZERO 0x040U
#define FLAG_SIGN 0x080U
#define FLAG_OVERFLOW 0x800U
#define FLAGS_IN_AH 0x0d5U

/* Positions in struct registers, which holds a struct user_regs_struct. */
#define WORD_OF(member) (offsetof(struct user_regs_struct, member) / sizeof(uint64_t))

/* `condition` is the low four bits of a conditional jump's opcode. */
bool condition_holds(unsigned int condition, uint64_t flags);

size_t word_of_reg(enum reg reg);

/* NO_REG if that DWARF number is not a general register. */
enum reg reg_of_dwarf(uint16_t number);

/* Positions in struct instruction's `encoding`. */
enum {
	OPCODE_AT,	 /* after the prefixes */
	MODRM_AT,	 /* 0 if it has none, or if that does not matter */
	RIP_DISTANCE_AT, /* 0 if it has none */
	PREFIXES,	 /* the REX bits, and those below */
};

#define REX_B 0x01
#define REX_X 0x02
#define REX_R 0x04
#define REX_W 0x08
#define PREFIX_OPERAND_SIZE 0x10
#define PREFIX_ADDRESS_SIZE 0x20
#define PREFIX_REPEAT 0x40
#define PREFIX_SEGMENT 0x80 /* fs or gs */

static inline int32_t read_i32(const uint8_t *bytes)
{
	int32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* The memory operand of an instruction with a ModRM byte that is not relative to rip. */
struct operand_x86 instruction_operand(const struct instruction *instruction);
