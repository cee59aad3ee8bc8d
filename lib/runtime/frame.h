/*
 * The part of a trampoline's frame that is the same on each architecture. The frame lies below the
 * program's red zone, and begins with the saved registers. The offsets are from its start.
 */
#pragma once

/* aarch64's standard has no red zone, but Go keeps a word there. */
#define RED_ZONE 128

#define FRAME_SAVED 0
#define FRAME_FLAGS (8 * SAVED_REGISTERS)
#define FRAME_FIRST (FRAME_FLAGS + 8)	 /* the address of the hit's first record */
#define FRAME_RECORD (FRAME_FLAGS + 16)	 /* the address of the record that is being written */
#define FRAME_TICKS (FRAME_FLAGS + 24)	 /* the time of the hit */
#define FRAME_DROPPED (FRAME_FLAGS + 32) /* two bits for each filter: it drops, it accepts */
#define FRAME_WANTED (FRAME_FLAGS + 40)	 /* the number of probes that want it */
#define FRAME_END (FRAME_FLAGS + 48)
#define FRAME_SLOTS FRAME_END /* a frame that has operands waiting is that much larger */
#define FRAME_SIZE (FRAME_END + RED_ZONE)

/* Where a goroutine's stack is short of room, the frame only skips what Go keeps below it. */
#define TIGHT_FRAME_SIZE (FRAME_END + GO_RED_ZONE)

/* The doorbell keeps the thread's signal mask where the time would be. */
#define FRAME_SIGNAL_MASK FRAME_TICKS

/* After its records, a hook on a system call leaves a seal and a time this far below the stack. */
#define NOTE_DEPTH (32 + RED_ZONE)

/* Why find_ring has failed, unless the ring is just full. */
#define NO_ROOM_UNWANTED 0
#define NO_ROOM_RING_DOORBELL 1
