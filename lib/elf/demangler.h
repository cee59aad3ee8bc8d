/* libiberty's demanglers, made safe for the names of a file that nobody vouches for. */
#pragma once

#include "elf/names.h"

/* A name that would be longer stays mangled. */
#define DEMANGLED_MAX 65536

/*
 * Both functions return 0 with a text that the caller frees, -EINVAL if the name is not of their
 * language, or -ENOMEM.
 */
int demangle_cxx(const char *mangled, char **out);
/* Accepts both of Rust's mangling schemes, and leaves the hash out. */
int demangle_rust(const char *mangled, char **out);
