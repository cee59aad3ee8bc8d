/* The operands of stapsdt notes, for every architecture, whichever one this was built for. */
#pragma once

#include "ir/plan.h"

struct dialect; /* one architecture's spelling of operands and registers */

/* NULL for an architecture that is not known. One serves both byte orders. */
const struct dialect *dialect_for(uint16_t elf_machine, bool is_64_bit);

/* "x86-64", "arm64" and so on. */
const char *dialect_name(const struct dialect *dialect);

/* Whether `code` starts with the no-op that a marker leaves. */
bool dialect_is_marker(const struct dialect *dialect, const uint8_t *code, size_t size);

/* Reads the register called `name`, given without "%", at its own width. False if there is none. */
bool dialect_register(const struct dialect *dialect, const char *name, struct fetch *out);

/* Whether any architecture has a register of that name. */
bool register_exists(const char *name);
/* Whether a fetch can read the register of that DWARF number. */
bool dialect_has_register(const struct dialect *dialect, uint64_t number);

/* From the thread pointer to a program's own thread-local block. False if that is not known. */
bool dialect_thread_block(const struct dialect *dialect, uint64_t size, uint64_t alignment,
			  uint64_t *out);

/* Cuts the next operand out of a note's argument text, and steps past it. False at the end. */
bool operand_next(const char **text, const char **start, size_t *length);

enum symbol_use {
	SYMBOL_ADDRESS,	      /* its link address */
	SYMBOL_GOT_OFFSET,    /* its distance from the global offset table */
	SYMBOL_THREAD_OFFSET, /* its distance from the thread pointer */
};

/*
 * Gives operands the symbols of their file. `lookup` returns NULL, or why there is no value, in
 * words that follow the name: "is not in the symbol table".
 */
struct symbol_source {
	const char *(*lookup)(void *context, const char *name, enum symbol_use use, uint64_t *out);
	void *context;
};

struct operand {
	enum sdtrace_type type; /* SIGNED, UNSIGNED or FLOAT */
	size_t size;		/* as declared */
	struct fetch fetch;	/* gives the value, extended from its declared size */
	char unreadable[160];	/* why there is no fetch, or empty */
};

/* Never fails: an operand that makes no sense is unreadable. `dialect` may be NULL. */
void operand_parse(const struct dialect *dialect, const char *text, size_t length,
		   const struct symbol_source *symbols, struct operand *out);
