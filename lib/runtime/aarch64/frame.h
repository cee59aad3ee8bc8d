/*
 * What a trampoline and the runtime agree on for aarch64. A trampoline saves x0 to x13:
 *
 *	x0	the last value
 *	x1	the held value
 *	x2, x5	for a routine: an argument, and the routine's address
 *	x9	where the next word of the record goes; while a routine runs, the frame
 *	x10	the thread's ring
 *	x11	where the runtime jumps back to
 *	x12	the HAS_ bits
 *	x13	the link
 *
 * The compiler is told to leave x9 to x13 alone in a routine, and all later registers but those
 * that entry.S saves.
 */
#pragma once

#include "runtime/frame.h"

#define SAVED_REGISTERS 14
#define GO_RED_ZONE 16

/* While a routine runs, x14 to x17, x19 and x29 lie below the frame, in this order. */
#define ROUTINE_SAVES_SIZE 48

/* These are the numbers of the bits that say what a system call would destroy. */
#define HAS_SCALABLE_VECTORS 0
#define HAS_STREAMING_MODE 1

/*
 * Scalable registers wait on the stack during a system call, the predicates first. These sizes are
 * in lengths of a vector.
 */
#define VECTOR_FRAME_VECTORS 3 /* where the vectors begin */
#define VECTOR_FRAME_SIZE (VECTOR_FRAME_VECTORS + 32)
