/*
 * The memory that one address space shares with the monitor and the reader: a table of its threads
 * and a pool of rings. A thread claims a ring at its first hit, and the reader returns it to the
 * pool once the thread has ended and the ring is drained.
 *
 * The target can write all of it, so nothing here is a pointer and nobody trusts an index. The
 * offsets are for trampolines, which are assembly; region.c checks them against the structs.
 */
#pragma once

#define REGION_MAX_THREADS 16384
#define REGION_MAX_RINGS 4096
#define REGION_INDEX_BITS 14

#define REGION_ALIVE 0
#define REGION_WAIT_FOR_ROOM 4
#define REGION_WAIT_FOR_RING 8
#define REGION_SOLE_THREAD 12
#define REGION_THREAD_COUNT 16
#define REGION_RING_COUNT 20
#define REGION_READER 24
#define REGION_LOST 64
#define REGION_OWNERS 128
#define REGION_PLACES (REGION_OWNERS + 4 * REGION_MAX_RINGS)
#define REGION_INDEX (REGION_PLACES + 8 * REGION_MAX_RINGS)
#define REGION_THREADS (REGION_INDEX + (2 << REGION_INDEX_BITS))
#define REGION_RINGS (REGION_THREADS + (REGION_MAX_THREADS << THREAD_SHIFT))

#define THREAD_SHIFT 5
#define THREAD_KEY 0
#define THREAD_OWN_TID 8
#define THREAD_SERIAL 12
#define THREAD_IDS 16
#define THREAD_RING 24
#define THREAD_MUTED 28

#define RING_SHIFT 7
#define RING_KEY 0
#define RING_HEAD 8
#define RING_LIMIT 16
#define RING_BIAS 24
#define RING_LOST 32
#define RING_LOST_NOTED 40
#define RING_IDS 48
#define RING_PLACE 56
#define RING_TAIL 64
#define RING_WAITING 72
#define RING_STACK_SEEN 120

/* An owner is a thread's serial, or one of these. Rings are first used in order. */
#define OWNER_NEVER 0
#define OWNER_FREE 1

/* In place of the reader's tid: no thread may wait for it. */
#define READER_STUCK (-1)

/* A ring's place is its data's offset in the region, with log2 of its size in the low bits. */
#define PLACE_SIZE_MASK 63

/* The slot of a thread's key in the index is the top bits of the key times this. */
#define KEY_MULTIPLIER 0x9e3779b97f4a7c15

/* Records are whole words and never wrap. Site ids start above the kinds that are not hits. */
#define RECORD_PAD 1  /* the header alone: skip to the ring's start */
#define RECORD_LOSS 2 /* in place of the time: the ring's total loss up to here */
#define RECORD_THREAD \
	3 /* in a ring that threads share; in place of the time: whose records follow */
#define RECORD_DROPPED 4 /* there too; in place of the time: how many hits are missing here */
#define RECORD_THREAD_IDS(pid, tid) ((uint64_t)(uint32_t)(pid) << 32 | (uint32_t)(tid))
#define RECORD_FIRST_SITE 16
#define RECORD_SIZE 16

#ifndef __ASSEMBLER__

#include <stdint.h>

struct record {
	uint32_t id;
	uint32_t size; /* with this header */
	uint64_t ticks;
	uint64_t payload[];
};

/* Written by the monitor, except for `ring`. */
struct region_thread {
	uint64_t key;	  /* its thread pointer, inverted; 0 if that does not tell it from others */
	int32_t own_tid;  /* what gettid() returns there; 0 in a free entry */
	uint32_t serial;  /* never reused */
	int32_t pid, tid; /* as the host sees them */
	uint32_t ring;	  /* its number + 1, once claimed */
	uint32_t muted;	  /* its hits are not wanted */
};

struct ring {
	/* The writer's cache line. Adding to `head` commits records, and to `lost` drops them. */
	uint64_t key;
	uint64_t head;
	uint64_t limit; /* head may grow to this without a look at the tail or the ring's end */
	uint64_t bias;	/* head + bias is an offset in the region */
	uint64_t lost;
	uint64_t lost_noted;
	int32_t pid, tid;
	uint64_t place;

	/* The reader's. */
	uint64_t tail;
	uint32_t waiting; /* a futex: the writer sleeps for room */
	uint32_t closed;  /* its thread has ended */
	uint64_t unused[5];
	uint64_t stack_seen; /* the writer's: bytes below the thread pointer that are readable */
};

struct region_header {
	uint32_t alive; /* a robust futex: the monitor's pid, until the kernel sees it die */
	uint32_t wait_for_room;
	uint32_t wait_for_ring;
	uint32_t sole_thread; /* its entry + 1, while only one thread can run */
	uint32_t thread_count;
	uint32_t ring_count;
	int32_t reader; /* its tid, since that thread must not wait; or READER_STUCK */
	uint32_t padding;
	uint64_t news; /* the ticks of the last message that the reader needs for unwinding */
	uint32_t unused[6];
	uint64_t lost; /* by threads that found no ring */
	uint64_t unused_too[7];
	uint32_t owners[REGION_MAX_RINGS];
	uint64_t places[REGION_MAX_RINGS];
	uint16_t index[1 << REGION_INDEX_BITS]; /* a cache: hash of a key -> ring */
	struct region_thread threads[REGION_MAX_THREADS];
	struct ring rings[REGION_MAX_RINGS];
};

#endif
