/* C++ names as the source spells them. */
#pragma once

#include "object/names.h"

/* Borrows the C++ run-time library's, when first needed. All zeroes is a new one. */
struct demangler {
	bool sought;
	void *library;
	char *(*demangle)(const char *mangled, char *buffer, size_t *size, int *status);
	void (*release)(void *text);
};

bool demangler_available(struct demangler *demangler);
void demangler_free(struct demangler *demangler);

/* In "int max<int>(int, int)", the name is "max<int>" and the parameters follow it. */
struct demangled {
	char *text; /* the caller frees it */
	struct span name;
	const char *parameters; /* with what follows them, such as " const"; or "" */
};

/* -EINVAL if it is no C++ name or there is no demangler, or -ENOMEM. */
int demangle(struct demangler *demangler, struct span mangled, struct demangled *out);

/*
 * Copies a name without what people leave out: ABI tags, anonymous namespaces and, unless
 * `keep_templates`, template arguments. `to` has room for the name. Returns the new length.
 */
size_t demangled_abridge(char *to, struct span name, bool keep_templates);

/* A piece of `text` that the mangled name must hold if the demangled one does; it may be empty. */
struct span demangled_clue(struct span text);
