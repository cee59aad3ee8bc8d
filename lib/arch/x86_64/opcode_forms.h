/*
 * The forms of the legacy opcodes that compilers use most. With them decode() takes an instruction
 * apart about fifty times faster than capstone, which also formats it as text. Whatever has no form
 * here goes to capstone, and where there is one the two must agree in every member of the result.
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
};

struct opcode_form {
	uint8_t prefixes;  /* enum form_prefix; 0 if the opcode has no form */
	uint8_t modrm;	   /* enum form_modrm */
	uint8_t immediate; /* enum form_immediate */
	uint8_t result;	   /* enum form_result */
	uint8_t flags;	   /* enum form_flag */
	uint8_t kind;	   /* enum instruction_kind */
	uint8_t group; /* if not 0, the ModRM byte picks the form from this row of group_forms */
	uint8_t unused;
};

extern const struct opcode_form one_byte_forms[256];
extern const struct opcode_form two_byte_forms[256];
extern const struct opcode_form group_forms[][8];

/* `code` starts at the opcode, and has at least two bytes. */
static inline const struct opcode_form *opcode_form_of(const uint8_t *code)
{
	const struct opcode_form *form =
		code[0] == 0x0f ? &two_byte_forms[code[1]] : &one_byte_forms[code[0]];

	return form->group ? &group_forms[form->group][code[1] >> 3 & 7] : form;
}
