/*
 * Reading a region's rings. The reader works in rounds: it looks at how far each ring is written,
 * and reads that far. It keeps its own positions and checks every length.
 */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "shm/region.h"

#define HIT_MECHANISMS 3 /* jumps, breakpoints and uprobes, in the order of sdtrace.h */

/* What goes with a thread from one ring to the next. Each member only grows. */
struct thread_past {
	uint64_t held; /* the total of its last RECORD_HELD */

	/* These are the caller's. */
	uint64_t held_taken;
	uint64_t last_time;	 /* of a record, to keep the thread's time from going back */
	uint64_t last_delivered; /* the time of its last event */
	uint32_t silent_hits[HIT_MECHANISMS]; /* since then, that have made no event */
};

struct ring_reader {
	struct ring *ring; /* NULL while it is free */
	const uint8_t *data;
	uint64_t size;
	uint64_t tail;
	uint64_t published; /* the tail that the writer knows */
	uint64_t end;	    /* the head when the round began */
	uint64_t lost_at_end;
	uint64_t lost_reported;
	struct thread_past past;
	pid_t pid, tid;
	bool is_shared; /* the host writes many threads' records to it, and says whose */
	bool closed;
	uint32_t successor; /* the number of the ring that its thread has moved on to, or 0 */
	bool is_successor;  /* the thread's earlier ring has to be read first */
	bool damaged;	    /* something in it made no sense, and was skipped */
};

static inline void ring_pass_on(const struct ring_reader *ring, struct ring_reader *successor)
{
	const struct thread_past *from = &ring->past;
	struct thread_past *to = &successor->past;

	to->held = MAX(to->held, from->held);
	to->held_taken = MAX(to->held_taken, from->held_taken);
	to->last_time = MAX(to->last_time, from->last_time);
	to->last_delivered = MAX(to->last_delivered, from->last_delivered);
	for (size_t i = 0; i < HIT_MECHANISMS; i++)
		to->silent_hits[i] = from->silent_hits[i];
}

/* A hit, or a loss. `payload` is shared memory, and stays put until the ring is read again. */
struct ring_item {
	uint32_t id;
	uint32_t payload_size;
	uint64_t ticks;
	uint64_t lost; /* if not 0, this is a loss and the rest is unset */
	const uint64_t *payload;
};

/* Takes the round's next item. False when there is none left. */
bool ring_read(struct ring_reader *reader, struct ring_item *item);

/* Leaves the hit that ring_read() has just given for a later round. */
static inline void ring_put_back(struct ring_reader *reader, const struct ring_item *item)
{
	reader->tail -= RECORD_SIZE + (uint64_t)item->payload_size;
}

static inline bool ring_has_items(const struct ring_reader *reader)
{
	return reader->tail != reader->end || reader->lost_at_end > reader->lost_reported;
}

/* Records that lie one after another, so that a run of hits needs no look at the ring itself. */
struct ring_span {
	const uint8_t *at;
	const uint8_t *end;
};

/* The reader prefetches this far ahead, since the records are in another processor's cache. */
#define RING_READ_AHEAD 2048

/* The span begins at the next record, and ends where the writer should be told of the room. */
static inline struct ring_span ring_span_open(const struct ring_reader *reader)
{
	uint64_t position = reader->tail & (reader->size - 1);
	uint64_t untold = MIN(reader->tail - reader->published, reader->size / 8);
	uint64_t length = MIN(reader->end - reader->tail, reader->size - position);
	const uint8_t *at = reader->data + position;

	return (struct ring_span){at, at + MIN(length, reader->size / 8 - untold)};
}

/* False unless a sound hit comes next. Anything else is for ring_read(). */
static inline bool ring_span_peek(const struct ring_span *span, struct ring_item *item)
{
	const volatile struct record *record = (const void *)span->at;
	size_t left = (size_t)(span->end - span->at);

	if (unlikely(left < RECORD_SIZE))
		return false;

	uint32_t id = record->id, size = record->size;

	__builtin_prefetch(as_pointer((uintptr_t)record + RING_READ_AHEAD));
	*item = (struct ring_item){id, size - RECORD_SIZE, record->ticks, 0,
				   (const uint64_t *)record->payload};
	return likely(id >= RECORD_FIRST_SITE && size % 8 == 0 &&
		      item->payload_size <= left - RECORD_SIZE);
}

/*
 * Peeks, and is false unless the hit has this id and size. The processor then knows where the next
 * record lies before it has loaded this one.
 */
static inline bool ring_span_expect(const struct ring_span *span, uint32_t id,
				    uint32_t payload_size, struct ring_item *item)
{
	const volatile struct record *record = (const void *)span->at;
	size_t size = RECORD_SIZE + (size_t)payload_size;

	if (unlikely((size_t)(span->end - span->at) < size || record->id != id ||
		     record->size - RECORD_SIZE - payload_size))
		return false;
	__builtin_prefetch(as_pointer((uintptr_t)record + RING_READ_AHEAD));
	*item = (struct ring_item){id, payload_size, record->ticks, 0,
				   (const uint64_t *)record->payload};
	return true;
}

static inline void ring_span_skip(struct ring_span *span, const struct ring_item *item)
{
	span->at += RECORD_SIZE + (size_t)item->payload_size;
}

/* Moves the ring's tail past the records that were skipped in the span. */
static inline void ring_span_close(struct ring_span *span, struct ring_reader *reader)
{
	reader->tail += (uint64_t)(span->at - reader->data) - (reader->tail & (reader->size - 1));
	*span = (struct ring_span){0};
}

struct region_reader {
	struct region region;
	VEC(struct ring_reader) rings; /* in order of their numbers */
	uint64_t lost_reported;
	bool is_shared;
	bool damaged; /* the ledger made no sense, or a ring that has since been freed */
};

static inline struct ring_reader *ring_successor(const struct region_reader *reader,
						 const struct ring_reader *ring)
{
	return ring->successor ? &reader->rings.items[ring->successor - 1] : NULL;
}

/* Begins a round, and frees the closed rings that the last one finished. 0 or -ENOMEM. */
int region_reader_begin(struct region_reader *reader);

/* Hits lost for want of a ring since the last call. */
uint64_t region_reader_take_lost(struct region_reader *reader);

void region_reader_free(struct region_reader *reader);
