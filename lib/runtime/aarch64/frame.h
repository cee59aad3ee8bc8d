/*
 * What a trampoline and the runtime routines agree on. Routines return through x11, and the stack
 * pointer stays put between a trampoline's first and last steps, except around a system call. So
 *the monitor can always find the frame and the trampoline.
 *
 *	x9	where the next word of the record goes
 *	x10	the thread's ring
 *	x11	where a routine returns to
 *	x12	for a routine: the HAS_ bits
 *	x13	the link
 *	x0 to x8 are scratch
 */
#pragma once

#define SAVED_REGISTERS 14

#define FRAME_SAVED 0
#define FRAME_FLAGS 112
#define FRAME_FIRST 120	  /* the hit's first record */
#define FRAME_RECORD 128  /* the current record; before that, the room that the hit needs */
#define FRAME_TICKS 136	  /* or the thread's own signal mask */
#define FRAME_SCRATCH 144 /* three words */
#define FRAME_DROPPED 168 /* a bit for each probe whose filter has dropped the hit */
#define FRAME_WANTED 176  /* how many have not */
#define RED_ZONE 128	  /* the standard has none, but Go keeps a word there */
#define FRAME_SIZE (192 + RED_ZONE)

/* Numbers of bits. */
#define HAS_SCALABLE_VECTORS 0
#define HAS_STREAMING_MODE 1

/* Scalable registers are kept below the frame during a system call. In lengths of a vector: */
#define VECTOR_FRAME_VECTORS 3 /* after the predicates */
#define VECTOR_FRAME_SIZE (VECTOR_FRAME_VECTORS + 32)
