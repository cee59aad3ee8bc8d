/*
 * The memory that one address space shares with the monitor and the reader. It is one sparse memfd,
 * which is used from its start on as rings are needed:
 *
 *	ledger    which rings there are, and whose. The target does not map it.
 *	header    what trampolines need to know, and the index by which a thread finds its ring. The
 *	          target maps it read-only, so trampolines trust the addresses in it.
 *	rings     in batches: their control blocks, and then their data. The target can write
 *	          these, so nobody trusts a position or a length there.
 *
 * A ring never changes its size. When it is too small, the monitor closes it and gives the thread a
 * larger successor. The reader frees a closed ring once it has drained it.
 *
 * The runtime includes this file, so it must need no C library.
 */
#pragma once

#define REGION_MAX_RINGS (1 << 17)

#define REGION_ALIVE 0 /* the offset of `alive` in the header */

/*
 * A doorbell is rung up to this often, since another thread discards the pending signal if it sets
 * SIGURG to be ignored just then.
 */
#define DOORBELL_TRIES 64

/* In place of the reader's tid: no thread may wait for it. */
#define READER_STUCK (-1)

/*
 * A key's first slot in the index is the top bits of the key times this, and the key lies within
 * INDEX_WINDOW slots from there. The low bits of the index's address say how far to shift; see
 * runtime/table.h.
 */
#define KEY_MULTIPLIER 0x9e3779b97f4a7c15
#define INDEX_WINDOW 16
#define TABLE_SHIFT_MASK 63
#define FIRST_INDEX_BITS 7

/* These are offsets in struct link. */
#define LINK_HEADER 0
#define LINK_STRING_SIZE 8
#define LINK_MUTES_CHANGE 16
#define LINK_MUTES_CLOSE 20
#define LINK_SINK 128
#define LINK_KNOWN_PAGES 256
#define LINK_SIZE (LINK_KNOWN_PAGES + (8 << KNOWN_PAGES_BITS))

/*
 * The link has a cache of the pages that the kernel has said are readable. An entry stands for 64
 * KiB: it holds their address, and in its low 16 bits one bit for each 4 KiB. It is one word, so
 * threads need no lock.
 */
#define KNOWN_PAGES_BITS 13
#define KNOWN_SPAN_SHIFT 16
#define KNOWN_PAGE_SHIFT 12
#define KNOWN_MIX_SHIFT 15 /* it lets x86-64 find a position from the page's number, in 32 bits */

/*
 * Records are whole words and never wrap. The ids below mark records that are not hits, and that
 * keep another number in place of the time; site ids start above them. The last two kinds only
 * occur in a ring that threads share.
 */
#define RECORD_PAD 1	 /* it has no number, and says to skip to the ring's start */
#define RECORD_LOSS 2	 /* the ring's total loss up to here */
#define RECORD_HELD 3	 /* the total of nanoseconds that the thread has been held up to here */
#define RECORD_THREAD 4	 /* the ids of the thread whose records follow */
#define RECORD_DROPPED 5 /* how many hits are missing here */
#define RECORD_THREAD_IDS(pid, tid) ((uint64_t)(uint32_t)(pid) << 32 | (uint32_t)(tid))
#define RECORD_FIRST_SITE 16
#define RECORD_SIZE 16

#ifndef __ASSEMBLER__

#include <stddef.h>
#include <stdint.h>

#define load_shared(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define store_shared(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)

struct record {
	uint32_t id;
	uint32_t size; /* with this header */
	uint64_t ticks;
	uint64_t payload[];
};

/* A ring's control block. */
struct ring {
	/* This cache line is the writer's. Adding to `head` commits records, and to `lost` drops
	 * them. */
	uint64_t head;
	uint64_t limit; /* head may grow to this without a look at the tail or the ring's end */
	uint64_t lost;
	uint64_t lost_noted; /* the total in the last RECORD_LOSS */
	uint64_t ask_from;   /* once head is here, a full ring is a reason to ring the doorbell */
	uint64_t stack_seen; /* bytes below the thread pointer that are readable */
	int32_t tid;
	uint32_t has_asked; /* the thread has rung the doorbell for a larger ring */
	int32_t pid;
	uint32_t unused;

	/* This cache line is the reader's. */
	uint64_t tail;
	uint32_t waiting; /* a futex: the writer sleeps for room */
	uint32_t unused_too;

	/* The writer only comes to these when it also looks at the tail. */
	uint64_t held; /* nanoseconds that the tracer has kept the thread waiting, in any ring */
	uint64_t held_noted; /* the total in the last RECORD_HELD */
	uint64_t held_since; /* by CLOCK_MONOTONIC, during a wait in a trampoline; or else 0 */
	uint64_t clock[2];   /* the kernel puts the time here, which spares the thread's stack */
	uint64_t unused_last;
};

/* A ring, at the addresses where its writer has it mapped. */
struct ring_view {
	struct ring *control;
	uint8_t *data;
	uint64_t size;
};

/* An entry of the index. Its addresses are the target's. */
struct slot {
	uint64_t key; /* a thread pointer, inverted; or else what gettid() returns; 0 for none */
	uint64_t ring;
	uint64_t data;
	uint64_t mask; /* the ring's size less a word; 0 if the thread's hits are not wanted */
};

struct region_header {
	uint32_t alive; /* a robust futex: the monitor's pid, until the kernel sees it die */
	uint32_t wait_for_room;
	int32_t reader;	       /* the reader's tid, since it must not wait; or READER_STUCK */
	uint32_t orders_clock; /* threads can cause each other's hits, so times need a fence */
	uint64_t index;
	uint64_t sole_slot; /* while only one thread can run, it needs no key */
	uint64_t unused[4];
	struct slot first_index[(1 << FIRST_INDEX_BITS) + INDEX_WINDOW];
};

/* The monitor opens and closes a ring, and the reader frees it. */
enum ring_state {
	RING_FREE,
	RING_OPEN,
	RING_CLOSED,
};

struct ledger_entry {
	uint64_t data;	  /* an offset in the region */
	uint32_t control; /* an offset in the region, counted in control blocks */
	uint32_t state;
	int32_t pid, tid;   /* as the host sees them */
	uint32_t successor; /* of a closed ring: the number of its thread's next one, or 0 */
	uint8_t size_log2;
	uint8_t is_successor; /* the reader only comes to it from the ring before */
};

struct ledger {
	uint64_t size;	       /* how much of the region is in use */
	uint64_t room;	       /* a size that the reader can count on a ring to grow to */
	uint64_t lost;	       /* records of threads that could not be given a ring */
	uint64_t last_mapping; /* the ticks of the last sideband event that unwinding needs */
	uint32_t ring_count;
	uint32_t unused[5];
	uint64_t unsent_since; /* ticks of the oldest sideband event still queued, or 0 */
	struct ledger_entry entries[REGION_MAX_RINGS]; /* rings are numbered from 1 */
};

/*
 * The link is private memory of the target's, at an address that trampolines know. A fork leaves it
 * zeroed, so a child's trampolines record nothing until it has a region of its own.
 */
struct link {
	uint64_t header; /* the address of the region's header, or 0 */
	uint64_t string_size;
	uint32_t mutes_change; /* these two keep a hook in the dynamic loader from ringing */
	uint32_t mutes_close;
	uint64_t errno_slot;	 /* where errno's distance from the thread pointer is; or 0 */
	uint64_t errno_distance; /* that word, unless the C library has one; 0 for no errno */
	uint64_t unused[11];
	struct ring sink; /* nobody reads it; it serves threads whose hits are unwanted */
	uint64_t known_pages[1 << KNOWN_PAGES_BITS];
};

_Static_assert(offsetof(struct link, header) == LINK_HEADER &&
		       offsetof(struct link, string_size) == LINK_STRING_SIZE &&
		       offsetof(struct link, mutes_change) == LINK_MUTES_CHANGE &&
		       offsetof(struct link, mutes_close) == LINK_MUTES_CLOSE &&
		       offsetof(struct link, sink) == LINK_SINK &&
		       offsetof(struct link, known_pages) == LINK_KNOWN_PAGES &&
		       sizeof(struct link) == LINK_SIZE,
	       "the link's offsets");
_Static_assert(offsetof(struct region_header, alive) == REGION_ALIVE &&
		       offsetof(struct region_header, first_index) % (TABLE_SHIFT_MASK + 1) == 0,
	       "the header's offsets");
_Static_assert(sizeof(struct record) == RECORD_SIZE, "a record's header");

/* The position of the entry that can say that an address is readable. */
static inline __attribute__((always_inline)) uint64_t known_pages_position(uint64_t address)
{
	return (address ^ address >> KNOWN_MIX_SHIFT) >> KNOWN_SPAN_SHIFT &
	       ((1U << KNOWN_PAGES_BITS) - 1);
}

/* The offset of that entry in the link. */
static inline uint64_t known_pages_entry(uint64_t address)
{
	return LINK_KNOWN_PAGES + sizeof(uint64_t) * known_pages_position(address);
}

#endif
