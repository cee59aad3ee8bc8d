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

/* -EINVAL if it is no name of either language, or -ENOMEM. */
int demangle(struct span mangled, struct demangled *out);

/*
 * Copies the name without what people leave out. `to` has room for it. Returns the new length.
 *
 * In C++ that is ABI tags, anonymous namespaces and, unless `keep_brackets`, template arguments.
 * In Rust it is generic arguments and, unless `keep_brackets`, the trait of "<Type as Trait>::f".
 * Both of Rust's schemes then give the same.
 */
size_t demangled_abridge(char *to, const struct demangled *source, bool keep_brackets);

/* A piece of `text` that the mangled name must hold if the demangled one does; it may be empty. */
struct span demangled_clue(struct span text);
