#include "arch/x86_64/opcode_forms.h"

#define SIZED (WITH_NONE | WITH_66)
#define PACKED (WITH_NONE | WITH_66)
#define SCALAR (WITH_F3 | WITH_F2)

enum group {
	NO_GROUP,
	GROUP_80,
	GROUP_81,
	GROUP_83,
	GROUP_SHIFT_BY_BYTE,
	GROUP_SHIFT_BY_ONE,
	GROUP_SHIFT_BY_CL,
	GROUP_C6,
	GROUP_C7,
	GROUP_F6,
	GROUP_F7,
	GROUP_FE,
	GROUP_FF,
};

/* clang-format off */

#define NO_FORM {0}
#define BRANCH(distance, kind) \
	{WITH_NONE, MODRM_NONE, IMMEDIATE_SIGNED_##distance, 0, FORM_BRANCHES, INSTRUCTION_##kind}
#define BARE {SIZED}
#define OPERANDS {SIZED, MODRM_ANY}
#define OPERANDS_AND(immediate) {SIZED, MODRM_ANY, IMMEDIATE_##immediate}
#define SUM(modrm, immediate, result, flags) \
	{SIZED, MODRM_##modrm, IMMEDIATE_##immediate, RESULT_IN_##result, FORM_COMPUTES | (flags)}
#define MOVE(modrm, immediate, result, flags) \
	{SIZED, MODRM_##modrm, IMMEDIATE_##immediate, RESULT_IN_##result, flags}

/* Each of the eight arithmetic operations has six opcodes in a row. */
#define SUM_ROW(first)                               \
	[first] = SUM(ANY, NONE, RM, FORM_BYTE),     \
	SUM(ANY, NONE, RM, 0),                       \
	SUM(ANY, NONE, REG, FORM_BYTE),              \
	SUM(ANY, NONE, REG, 0),                      \
	SUM(NONE, BYTE, RAX, FORM_BYTE),             \
	SUM(NONE, FULL, RAX, 0)
#define OTHER_ROW(first)                             \
	[(first) ... (first) + 3] = OPERANDS,          \
	{SIZED, MODRM_NONE, IMMEDIATE_BYTE},         \
	{SIZED, MODRM_NONE, IMMEDIATE_FULL}

/* add, or, adc, sbb, and, sub, xor, cmp */
#define ARITHMETIC(number, mask, flags)                                               \
	SUM(ANY, number, RM, flags), OPERANDS_AND(mask), OPERANDS_AND(number),        \
	OPERANDS_AND(number), OPERANDS_AND(mask), SUM(ANY, number, RM, flags),        \
	OPERANDS_AND(mask), OPERANDS_AND(number)

/* rol, ror, shl, shr, sar */
#define SHIFTS(count)                                                                 \
	OPERANDS_AND(count), OPERANDS_AND(count), NO_FORM, NO_FORM,                   \
	OPERANDS_AND(count), OPERANDS_AND(count), NO_FORM, OPERANDS_AND(count)

/* test, not, neg, mul, imul, div, idiv */
#define UNARY(mask) \
	OPERANDS_AND(mask), NO_FORM, OPERANDS, OPERANDS, OPERANDS, OPERANDS, OPERANDS, OPERANDS

#define ESCAPED(first, last) AFTER_0F(first) ... AFTER_0F(last)

const struct opcode_form opcode_forms[] = {
	SUM_ROW(0x00),                                                 /* add */
	OTHER_ROW(0x08),                                               /* or */
	OTHER_ROW(0x10),                                               /* adc */
	OTHER_ROW(0x18),                                               /* sbb */
	OTHER_ROW(0x20),                                               /* and */
	SUM_ROW(0x28),                                                 /* sub */
	OTHER_ROW(0x30),                                               /* xor */
	OTHER_ROW(0x38),                                               /* cmp */
	[0x50 ... 0x57] = {WITH_NONE},                                 /* push */
	[0x58 ... 0x5f] = {WITH_NONE, .result = RESULT_IN_OPCODE, FORM_STACK}, /* pop */
	[0x63] = {WITH_NONE, MODRM_ANY},                               /* movsxd */
	[0x68] = {WITH_NONE, MODRM_NONE, IMMEDIATE_SIGNED_FULL},       /* push */
	[0x69] = OPERANDS_AND(FULL),                                   /* imul */
	[0x6a] = {WITH_NONE, MODRM_NONE, IMMEDIATE_SIGNED_BYTE},       /* push */
	[0x6b] = OPERANDS_AND(SIGNED_BYTE),                            /* imul */
	[0x70 ... 0x7f] = BRANCH(BYTE, BRANCH),                        /* jcc */
	[0x80] = {.group = GROUP_80},
	[0x81] = {.group = GROUP_81},
	[0x83] = {.group = GROUP_83},
	[0x84 ... 0x87] = OPERANDS,                                    /* test, xchg */
	[0x88] = MOVE(ANY, NONE, RM, FORM_BYTE),
	[0x89] = MOVE(ANY, NONE, RM, 0),
	[0x8a] = MOVE(ANY, NONE, REG, FORM_BYTE),
	[0x8b] = MOVE(ANY, NONE, REG, 0),
	[0x8d] = SUM(MEMORY, NONE, REG, FORM_TAKES_ADDRESS),           /* lea */
	[0x98 ... 0x99] = BARE,                                        /* cdqe, cqo */
	[0xa8] = {SIZED, MODRM_NONE, IMMEDIATE_BYTE},                  /* test */
	[0xa9] = {SIZED, MODRM_NONE, IMMEDIATE_FULL},
	[0xb0 ... 0xb7] = {SIZED, MODRM_NONE, IMMEDIATE_BYTE},         /* mov */
	[0xb8 ... 0xbf] = {SIZED, MODRM_NONE, IMMEDIATE_WIDE},
	[0xc0 ... 0xc1] = {.group = GROUP_SHIFT_BY_BYTE},
	[0xc3] = {WITH_NONE, .kind = INSTRUCTION_RETURN},
	[0xc6] = {.group = GROUP_C6},
	[0xc7] = {.group = GROUP_C7},
	[0xc9] = {WITH_NONE},                                          /* leave */
	[0xcc] = {WITH_NONE, .kind = INSTRUCTION_BREAKPOINT},
	[0xd0 ... 0xd1] = {.group = GROUP_SHIFT_BY_ONE},
	[0xd2 ... 0xd3] = {.group = GROUP_SHIFT_BY_CL},
	[0xe8] = BRANCH(FULL, CALL),
	[0xe9] = BRANCH(FULL, JUMP),
	[0xeb] = BRANCH(BYTE, JUMP),
	[0xf6] = {.group = GROUP_F6},
	[0xf7] = {.group = GROUP_F7},
	[0xfe] = {.group = GROUP_FE},
	[0xff] = {.group = GROUP_FF},

	[AFTER_0F(0x0b)] = {WITH_NONE, .kind = INSTRUCTION_HALT},      /* ud2 */
	[ESCAPED(0x10, 0x11)] = {PACKED | SCALAR, MODRM_ANY},          /* movups and its kin */
	[AFTER_0F(0x12)] = {WITH_NONE, MODRM_ANY},                     /* movlps */
	[ESCAPED(0x14, 0x15)] = {PACKED, MODRM_ANY},                   /* unpcklps */
	[AFTER_0F(0x16)] = {WITH_NONE, MODRM_ANY},                     /* movhps */
	[ESCAPED(0x28, 0x29)] = {PACKED, MODRM_ANY},                   /* movaps */
	[AFTER_0F(0x2a)] = {SCALAR, MODRM_ANY},                        /* cvtsi2sd */
	[ESCAPED(0x2c, 0x2d)] = {SCALAR, MODRM_ANY},                   /* cvtsd2si */
	[ESCAPED(0x2e, 0x2f)] = {PACKED, MODRM_ANY},                   /* comisd */
	[ESCAPED(0x40, 0x4f)] = OPERANDS,                              /* cmov */
	[ESCAPED(0x54, 0x57)] = {PACKED, MODRM_ANY},                   /* andps to xorps */
	[ESCAPED(0x58, 0x5a)] = {PACKED | SCALAR, MODRM_ANY},          /* addps, mulps, cvtps2pd */
	[ESCAPED(0x5c, 0x5f)] = {PACKED | SCALAR, MODRM_ANY},          /* subps to maxps */
	[ESCAPED(0x60, 0x6e)] = {WITH_66, MODRM_ANY},                  /* punpcklbw to movd */
	[AFTER_0F(0x6f)] = {WITH_66 | WITH_F3, MODRM_ANY},             /* movdqa, movdqu */
	[AFTER_0F(0x70)] = {WITH_66 | SCALAR, MODRM_ANY, IMMEDIATE_BYTE}, /* pshufd */
	[ESCAPED(0x74, 0x76)] = {WITH_66, MODRM_ANY},                  /* pcmpeqb */
	[ESCAPED(0x7e, 0x7f)] = {WITH_66 | WITH_F3, MODRM_ANY},        /* movq, movdqa */
	[ESCAPED(0x80, 0x8f)] = BRANCH(FULL, BRANCH),                  /* jcc */
	[ESCAPED(0x90, 0x9f)] = {WITH_NONE, MODRM_ANY},                /* setcc */
	[AFTER_0F(0xa3)] = OPERANDS,                                   /* bt */
	[AFTER_0F(0xaf)] = OPERANDS,                                   /* imul */
	[ESCAPED(0xb6, 0xb7)] = {WITH_NONE, MODRM_ANY},                /* movzx */
	[ESCAPED(0xbc, 0xbd)] = {WITH_NONE | WITH_F3, MODRM_ANY},      /* bsf, bsr, tzcnt, lzcnt */
	[ESCAPED(0xbe, 0xbf)] = {WITH_NONE, MODRM_ANY},                /* movsx */
	[AFTER_0F(0xc6)] = {PACKED, MODRM_ANY, IMMEDIATE_BYTE},        /* shufps */
	[ESCAPED(0xc8, 0xcf)] = {WITH_NONE},                           /* bswap */
	[ESCAPED(0xd1, 0xd6)] = {WITH_66, MODRM_ANY},                  /* psrlw to movq */
	[AFTER_0F(0xd7)] = {WITH_66, MODRM_REGISTER},                  /* pmovmskb */
	[ESCAPED(0xd8, 0xe5)] = {WITH_66, MODRM_ANY},                  /* psubusb to pmulhw */
	[ESCAPED(0xe8, 0xef)] = {WITH_66, MODRM_ANY},                  /* psubsb to pxor */
	[ESCAPED(0xf8, 0xfe)] = {WITH_66, MODRM_ANY},                  /* psubb to paddd */

	[GROUP_FORMS(GROUP_80)] = ARITHMETIC(BYTE, BYTE, FORM_BYTE),
	[GROUP_FORMS(GROUP_81)] = ARITHMETIC(FULL, FULL, 0),
	[GROUP_FORMS(GROUP_83)] = ARITHMETIC(SIGNED_BYTE, MASK_BYTE, 0),
	[GROUP_FORMS(GROUP_SHIFT_BY_BYTE)] = SHIFTS(BYTE),
	[GROUP_FORMS(GROUP_SHIFT_BY_ONE)] = SHIFTS(ONE),
	[GROUP_FORMS(GROUP_SHIFT_BY_CL)] = SHIFTS(NONE),
	[GROUP_FORMS(GROUP_C6)] = OPERANDS_AND(BYTE),                  /* mov */
	[GROUP_FORMS(GROUP_C7)] = MOVE(ANY, FULL, RM, 0),
	[GROUP_FORMS(GROUP_F6)] = UNARY(BYTE),
	[GROUP_FORMS(GROUP_F7)] = UNARY(FULL),
	[GROUP_FORMS(GROUP_FE)] = OPERANDS, OPERANDS,                  /* inc, dec */
	[GROUP_FORMS(GROUP_FF)] = OPERANDS, OPERANDS,
	[GROUP_FORMS(GROUP_FF) + 6] = OPERANDS, NO_FORM,               /* push */
};

/* clang-format on */
