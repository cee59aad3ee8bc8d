/*
 * What a trampoline and the runtime routines agree on. The stack pointer stays put between a
 *trampoline's first and last steps, and routines return through %r9, so that the monitor can always
 * find the frame and the trampoline.
 *
 *	%r8	where the next word of the record goes
 *	%r9	where a routine returns to
 *	%r10	the thread's ring
 *	%rax, %rcx, %rdx, %rsi, %rdi, %r11 are scratch
 */
#pragma once

#define FRAME_SAVED 0 /* nine registers */
#define FRAME_FLAGS 72
#define FRAME_SPARE 80	  /* for a routine's own use */
#define FRAME_FIRST 88	  /* the hit's first record */
#define FRAME_RECORD 96	  /* the current record; before that, the room that the hit needs */
#define FRAME_TICKS 104	  /* or the thread's own signal mask */
#define FRAME_SCRATCH 112 /* four words */
#define FRAME_DROPPED 144 /* a bit for each probe whose filter has dropped the hit */
#define FRAME_WANTED 152  /* how many have not */
#define RED_ZONE 128
#define FRAME_SIZE (160 + RED_ZONE)
