/* A file's symbols, by name and by address. */
#pragma once

#include "elf/types.h"

struct code_name {
	const char *name;
	bool is_weak;
	bool is_superseded; /* only programs that were linked with an older version get it */
	bool is_ifunc;
};

/* Finds a defined symbol. -ENOENT, or -ENOTUNIQ if the name stands for several addresses. */
int object_find_symbol(struct object *object, const char *name, struct symbol *out);

/* Finds the function whose symbol covers an address, in the file or in its debug file. */
bool object_function_at(struct object *object, uint64_t link_address, struct symbol *out);

/*
 * Steps through the function symbols that start at an address, in the file and in its debug file.
 * Several tables may give the same symbol. Start with *position at 0.
 */
bool object_next_name_at(struct object *object, uint64_t link_address, size_t *position,
			 struct code_name *out);

/* ---- For lib/elf and lib/dwarf ---- */

struct elf_symbol;
struct symbols;

struct symbol_search {
	size_t next; /* a position plus one */
	bool indexed;
};

/* Reads .dynsym and .symtab, or Go's table in place of the latter, unless that has been done. */
int symbols_load(struct object *object, struct error *err);

/*
 * Starts a search that meets at least the symbols with the name_key() of `name`, or all of them for
 * NULL. symbols_next() gives them in the order of their tables, and then NULL.
 */
struct symbol_search symbols_search(struct symbols *symbols, const char *name);
const struct elf_symbol *symbols_next(const struct symbols *symbols, struct symbol_search *search);

/* Like object_find_symbol(), for thread-local symbols too. */
int symbols_find(struct object *object, const char *name, const struct elf_symbol **out);

/* Returns the smallest of the object's own functions around an address, or NULL. */
const struct symbol *symbols_function_at(struct object *object, uint64_t link_address);

/*
 * Returns the file that has the symbols which were stripped from this one: its debug file or else
 * its MiniDebugInfo, with the symbols loaded. NULL if neither has any.
 */
struct object *symbols_annex(struct object *object);

/* Returns the object itself, or its debug file if that has the .symtab which it lacks. */
struct object *symbols_richest(struct object *object);
