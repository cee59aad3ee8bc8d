/*
 * Programs that move or copy their own code. V8 maps its builtins a second time, near the code that
 * it generates, or copies them there; and a program that wants huge pages copies its text and moves
 * the copy over the original.
 *
 * A copy is a module of its own, with the same file and sites. One that was made from patched code
 * has jumps that now lead nowhere, so those are taken out before it can run.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* Programs make smaller pieces executable all the time, and those are code that they generate. */
#define SMALLEST_COPY (UINT64_C(512) << 10)

/* Adds the second mappings of files that are loaded, by the maps of the last scan. */
int code_copies_find_mapped(struct address_space *space, struct error *err);

/* At an attach, and when the probes change: adds the copies in anonymous memory. */
void code_copies_find_anonymous(struct address_space *space);

/* For an mmap() or mprotect() that makes code, and an mremap() to a fixed address. */
void code_copies_on_system_call(struct thread *thread, const struct system_call *call,
				bool is_exit);
