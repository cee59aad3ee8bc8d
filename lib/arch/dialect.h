/* What an architecture's operands.c provides: its registers, its nops and its parser. */
#pragma once

#include "arch/operand.h"

/* One register if `count` is 0; otherwise NAME<first>SUFFIX and its `count` - 1 successors. */
struct register_row {
	const char *name;
	uint16_t number; /* DWARF's, of the first; FETCH_NO_REGISTER if it always reads as zero */
	uint8_t size;
	uint8_t first;
	uint8_t count;
	uint8_t shift; /* bits that lie below it in the full register */
	char suffix;
};

struct named_register {
	uint16_t number;
	uint8_t size;
	uint8_t shift;
};

struct nop {
	uint8_t size;
	uint8_t bytes[10];
};

/* The meaning of an operand's text, apart from its declared size. */
struct place {
	enum {
		PLACE_CONSTANT,
		PLACE_REGISTER,
		PLACE_MEMORY
	} kind;
	struct named_register reg; /* REGISTER */
	struct fetch fetch;	   /* the constant, or the address */
	uint8_t address_size;	   /* MEMORY: the width at which the address wraps */
};

/* Reads the text of one operand. The first error sticks, so a parser need not check for errors. */
struct lexer {
	const char *at;
	const char *end;
	const struct dialect *dialect; /* NULL for an unknown one, of which only the size is read */
	const struct symbol_source *symbols;
	struct operand *operand;
};

/* A relocation written after a symbol, as in "table@GOTOFF". */
struct modifier {
	const char *name;
	enum symbol_use use;
};

/* Where a program's own thread-local variables lie. */
enum thread_block {
	THREAD_BLOCK_UNKNOWN,
	THREAD_BLOCK_BELOW,	      /* they end at the thread pointer */
	THREAD_BLOCK_AFTER_TWO_WORDS, /* they follow a header that it points to */
};

/* Each table ends with an entry that is all zeroes. */
struct dialect {
	const char *name;
	uint16_t elf_machine;
	uint8_t word_size;
	enum thread_block thread_block;
	const struct register_row *registers;
	const struct nop *nops;
	const struct modifier *modifiers; /* or NULL */
	void (*parse)(struct lexer *lexer, struct place *place);
};

extern const struct dialect dialect_aarch64, dialect_arm, dialect_i386, dialect_ppc64,
	dialect_riscv64, dialect_s390x, dialect_x86_64;
