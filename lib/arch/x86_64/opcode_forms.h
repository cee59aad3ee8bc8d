/*
 * The forms of the legacy opcodes that compilers use most. With them an instruction is taken apart
 * many times faster than by capstone, which also formats it as text. Whatever has no form goes the
 * long way, and where there is one the two must agree in every member of the result.
 */
#pragma once

#include "arch/code.h"

/* The one prefix, apart from REX and a segment, that an instruction with a form may have. */
enum form_prefix {
	WITH_NONE = 1 << 0,
	WITH_66 = 1 << 1,
	WITH_F3 = 1 << 2,
	WITH_F2 = 1 << 3,
};

enum form_modrm {
	MODRM_NONE,
	MODRM_ANY,
	MODRM_MEMORY,
	MODRM_REGISTER,
};

enum form_immediate {
	IMMEDIATE_NONE,
	IMMEDIATE_ONE, /* the count of a shift, which takes no bytes */
	IMMEDIATE_BYTE,
	IMMEDIATE_SIGNED_BYTE,
	IMMEDIATE_MASK_BYTE, /* signed, and then cut to the operand's size */
	IMMEDIATE_FULL,	     /* 2 or 4 bytes; signed only for a 64-bit operand */
	IMMEDIATE_SIGNED_FULL,
	IMMEDIATE_WIDE, /* 2, 4 or 8 bytes */
	IMMEDIATE_KINDS,
};

/* Where the register is named that a move, a pop, an addition or a subtraction replaces. */
enum form_result {
	RESULT_UNKNOWN,
	RESULT_IN_RM,
	RESULT_IN_REG,
	RESULT_IN_OPCODE,
	RESULT_IN_RAX,
};

enum form_flag {
	FORM_COMPUTES = 1 << 0,
	FORM_BYTE = 1 << 1,	     /* its result is a byte, whatever the prefixes say */
	FORM_STACK = 1 << 2,	     /* its operand has 64 bits without REX.W */
	FORM_TAKES_ADDRESS = 1 << 3, /* lea */
	FORM_BRANCHES = 1 << 4,	     /* its immediate is a distance */
};

struct opcode_form {
	uint8_t prefixes;  /* enum form_prefix; 0 if the opcode has no form */
	uint8_t modrm;	   /* enum form_modrm */
	uint8_t immediate; /* enum form_immediate */
	uint8_t result;	   /* enum form_result */
	uint8_t flags;	   /* enum form_flag */
	uint8_t kind;	   /* enum instruction_kind */
	uint8_t group;	   /* if not 0, the ModRM byte picks one of the forms at GROUP_FORMS() */
	uint8_t unused;
};

/* Positions in opcode_forms. An opcode of one byte is its own position. */
#define AFTER_0F(opcode) (256 + (opcode))
#define GROUP_FORMS(group) (512 + 8 * (group))

extern const struct opcode_form opcode_forms[];

/* `code` holds the bytes from the opcode on, with the first as its lowest. */
static inline const struct opcode_form *opcode_form_of(uint64_t code)
{
	size_t is_escaped = (uint8_t)code == 0x0f;
	size_t position = is_escaped * AFTER_0F(0) + (uint8_t)(code >> 8 * is_escaped);
	size_t group = opcode_forms[position].group;
	size_t in_group = GROUP_FORMS(group) + (code >> 11 & 7);

	return &opcode_forms[position + ((in_group - position) & -(size_t)(group != 0))];
}
