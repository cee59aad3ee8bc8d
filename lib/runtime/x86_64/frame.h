/*
 * What a trampoline and the runtime agree on for x86-64. A trampoline saves these registers:
 *
 *	%rax	the last value
 *	%rdx	the held value
 *	%r8	where the next word of the record goes
 *	%r9	where the runtime jumps back to
 *	%r10	the thread's ring
 *	%rdi, %rcx, %r11	for a routine: the link, an argument, and the routine's address
 *	%rsi	scratch
 *
 * A routine in C may change any register but %rbp. gcc is told to leave that alone. clang makes it
 * the frame pointer, so entry.S sets it beforehand to the value that the ABI's prologue gives it.
 */
#pragma once

#include "runtime/frame.h"

#define SAVED_REGISTERS 9
#define GO_RED_ZONE 0

/* While a routine runs, these lie below the frame, from its start downwards. */
#define ROUTINE_SAVES rbx, r12, r13, r14, r15, r9, r10, rbp
#define ROUTINE_SAVES_SIZE 64
#define RING_BELOW_FRAME 56

/* %rbp is this far below the frame. */
#define ANCHOR_DEPTH (ROUTINE_SAVES_SIZE + 8)
