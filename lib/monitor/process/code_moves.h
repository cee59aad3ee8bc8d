/*
 * Keeping up with the system calls by which a program copies or moves its code; see code_copies.h.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* At the entry and the exit of an mmap() or mprotect() that makes code, or of a fixed mremap(). */
void code_moves_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit);
