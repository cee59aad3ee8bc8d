/*
 * The operations of a site's program.
 *
 * A program is an array of nodes, each of which names its operands by their earlier positions, so
 * it has no loops. A node is evaluated when its value is needed, its operands from left to right.
 * It gives a word of 64 bits or a text, or it fails. The failure of an operand is the node's own,
 * and IR_SELECT, which leaves one operand alone, is the only branch.
 *
 * ir/interpreter.c is the truth about what each operation does.
 */
#pragma once

#include "base/util.h"

/* A node's position. No node is at 0. */
typedef uint16_t ir_ref;

#define IR_NONE ((ir_ref)0)

enum __attribute__((packed)) ir_op {
	IR_FAIL,	 /* `number` is where its reason is among the program's texts */
	IR_CONSTANT,	 /* `number` */
	IR_REGISTER,	 /* DWARF's register `number`; of a vector register, the low 64 bits */
	IR_CONTEXT,	 /* `context` */
	IR_LOAD,	 /* the `size` bytes at the address A, extended as kinds[0] says */
	IR_EXTEND,	 /* the low `size` bytes of A, likewise */
	IR_ARITHMETIC,	 /* A and B, joined as `how` says; a float on either side gives a double */
	IR_COMPARE,	 /* 1 if the order of the numbers A and B is among `orders`, or else 0 */
	IR_SELECT,	 /* B if A is not 0, or else C; both are words or both are texts */
	IR_ENTRY,	 /* A as it was at the call's entry; `number` tells it from the others */
	IR_SAVE,	 /* A, which it keeps for that IR_ENTRY; both have the call's key as B */
	IR_RETURN_STATE, /* the state of the key A; see return_table.h */
	IR_LITERAL,	 /* a text of the program's: `number` is its size << 32, and its place */
	IR_TEXT,	 /* the text at the address A, of at most B units of `size` bytes */
	IR_TO_UTF8,	 /* the text A, whose units have `size` bytes */
	IR_SYMBOL,	 /* the address A as the text "symbol+offset" */
	IR_MATCH,	 /* 1 if the text A equals the text B, or with `is_glob` matches it */
};

/* How a word is to be read. A float's bits are the low ones. */
enum __attribute__((packed)) ir_kind {
	IR_UNSIGNED,
	IR_SIGNED,
	IR_HALF,
	IR_SINGLE,
	IR_DOUBLE,
};

/*
 * Integers wrap, and a shift takes its count modulo 64. A's kind says whether a division, a
 * remainder or a shift to the right is signed. Floats have only the first four.
 */
enum __attribute__((packed)) ir_operator {
	IR_ADD,
	IR_SUBTRACT,
	IR_MULTIPLY,
	IR_DIVIDE,
	IR_REMAINDER,
	IR_AND,
	IR_OR,
	IR_XOR,
	IR_SHIFT_LEFT,
	IR_SHIFT_RIGHT,
};

/* Numbers compare by value, whatever their kinds. A comparison is the set for which it holds. */
enum order {
	ORDER_LESS = 1 << 0,
	ORDER_EQUAL = 1 << 1,
	ORDER_GREATER = 1 << 2,
	ORDER_NONE = 1 << 3, /* one is a NaN */
};

#define ORDERS_UNEQUAL (ORDER_LESS | ORDER_GREATER | ORDER_NONE)

enum __attribute__((packed)) ir_context {
	CONTEXT_LOAD_BIAS, /* of the site's file */
	CONTEXT_THREAD_POINTER,
	CONTEXT_PID,
	CONTEXT_TID,
	CONTEXT_UID,
	CONTEXT_CPU,
	CONTEXT_ERRNO,	  /* signed */
	CONTEXT_COMM,	  /* a text */
	CONTEXT_DURATION, /* at a return: the nanoseconds since the entry */
};

/* What follows from a node's operation and from its operands. */
enum ir_trait {
	TRAIT_TEXT = 1 << 0,
	TRAIT_BOOLEAN = 1 << 1, /* it is 0 or 1 */
	TRAIT_MAY_FAIL = 1 << 2,
	TRAIT_HOST_ONLY = 1 << 3,  /* no hit can compute it */
	TRAIT_HOST_KNOWS = 1 << 4, /* a hit has to compute it only as part of an address */
	TRAIT_USES_ENTRY = 1 << 5,
	TRAIT_READS_IDS = 1 << 6, /* of the thread or its process */
};

/* It has no padding, so it can be compared and hashed as bytes. */
struct ir_node {
	uint64_t number;
	ir_ref operands[3]; /* A, B and C, as far as it has them */
	enum ir_op op;
	union {
		enum ir_operator how;
		enum ir_context context;
		uint8_t orders;
		bool is_glob;
		bool ends_at_nul; /* of IR_TEXT, which then needs no B */
		bool keeps_first; /* of IR_SAVE: it leaves a value that no return has let go of */
	};
	uint8_t size;
	enum ir_kind kinds[2]; /* of A and B; a text whose B is negative fails */

	/* The builder works these out. */
	uint8_t traits;
	uint16_t weight;  /* the nodes that evaluating it may take, with repeats */
	uint16_t capture; /* in a finished program: where a record has it, from 1; or 0 */
};

_Static_assert(sizeof(struct ir_node) == 24, "a node has no padding");

/* The nodes of a program, finished or not, and the texts that they name. */
struct ir_code {
	const struct ir_node *nodes;
	const char *texts;
};

static inline bool ir_kind_is_float(enum ir_kind kind)
{
	return kind >= IR_HALF;
}

/* `size` is 2, 4 or 8. */
static inline enum ir_kind ir_float_kind(size_t size)
{
	return size == 2 ? IR_HALF : size == 4 ? IR_SINGLE : IR_DOUBLE;
}

static inline size_t ir_literal_size(const struct ir_node *node)
{
	return node->number >> 32;
}

/* The text of an IR_LITERAL, or the reason of an IR_FAIL. A NUL follows it. */
static inline const char *ir_text_of(struct ir_code code, const struct ir_node *node)
{
	return code.texts + (uint32_t)node->number;
}

/* Whether no hit can do this very operation, whatever its operands are. */
static inline bool ir_is_host_operation(const struct ir_node *node)
{
	switch (node->op) {
	case IR_CONTEXT:
		return node->context == CONTEXT_DURATION;
	case IR_ARITHMETIC:
	case IR_COMPARE:
		return ir_kind_is_float(node->kinds[0]) || ir_kind_is_float(node->kinds[1]);
	case IR_SELECT:
	case IR_ENTRY:
		return node->traits & TRAIT_TEXT;
	default:
		return node->op == IR_TO_UTF8 || node->op == IR_SYMBOL;
	}
}
