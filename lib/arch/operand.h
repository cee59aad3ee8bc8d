/* The operands of stapsdt notes, for every architecture, whichever one this was built for. */
#pragma once

#include "ir/plan.h"

struct dialect; /* one architecture's spelling of operands and registers */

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
	struct fetch fetch;	/* gives the value, extended from its size; or its low 8 bytes */
	bool is_address;	/* it gives the address instead */
	char unreadable[160];	/* why there is no fetch, or empty */
};
