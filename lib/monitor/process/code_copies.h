/*
 * Programs that move or copy their own code. V8 maps its builtins a second time, near the code that
 * it generates, or copies them there; and a program that wants huge pages copies its text and moves
 * the copy over the original.
 *
 * A copy is a module of its own, with the same file and sites. One that was made from patched code
 * has jumps that now lead nowhere, so those are taken out before it can run.
 */
#pragma once

#include "monitor/process/address_space.h"

/* Programs make smaller pieces executable all the time, and those are code that they generate. */
#define SMALLEST_COPY (UINT64_C(512) << 10)

/* Adds the second mappings of files that are loaded, by the maps of the last scan. */
int code_copies_find_mapped(struct address_space *space, struct error *err);

/* Adds the copies in anonymous memory. This is due at an attach, and when the probes change. */
void code_copies_find_anonymous(struct address_space *space);

/* If an anonymous mapping has a copy in `range`, adds that as a module and returns true. */
bool code_copies_add_if_copy(struct address_space *space, const struct mapping *mapping,
			     struct code_range range);

/* A module that has a segment in the range, or NULL. */
struct module *code_copies_module_over(const struct address_space *space, struct code_range range);

/*
 * A hash of a few pieces of the range, which is never 0. It changes if a copy is made there, and
 * seldom as a compiler adds to its code.
 */
uint64_t code_copies_fingerprint(const struct address_space *space, struct code_range range);
