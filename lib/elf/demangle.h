/* C++ and Rust names as the source spells them. */
#pragma once

#include "elf/names.h"

/* In "int max<int>(int, int)", the name is "max<int>" and the parameters follow it. */
struct demangled {
	char *text; /* the caller frees it */
	struct span name;
	const char *parameters; /* with what follows them, such as " const"; or "" */
	bool is_rust;
};

/* Returns -EINVAL if the text is a mangled name of neither language, or -ENOMEM. */
int demangle(struct span mangled, struct demangled *out);

/*
 * Copies the name without what people leave out. `to` has room for it. Returns the new length.
 *
 * In C++ that is ABI tags, anonymous namespaces and, unless `keep_brackets`, template arguments.
 * In Rust it is generic arguments and, unless `keep_brackets`, the trait of "<Type as Trait>::f".
 * Both of Rust's schemes then give the same.
 */
size_t demangled_abridge(char *to, const struct demangled *source, bool keep_brackets);

/*
 * Returns a piece of `text` that a mangled name must hold if its demangled form holds `text`.
 * Searching for it saves demangling most names. The piece may be empty.
 */
struct span demangled_clue(struct span text);

/* Several such pieces: a class's name is in thousands of symbols, and so may be a method's. */
struct clues {
	char words[3][32];
	size_t count;
};

struct clues demangled_clues(struct span text);
bool clues_are_in(const struct clues *clues, const char *mangled);
