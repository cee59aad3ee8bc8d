/*
 * Reading a region's rings. The reader works in rounds: it looks at how far each ring is written,
 * and reads that far. It keeps its own positions and checks every length.
 */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "ring/region.h"

struct ring_reader {
	struct ring *ring;
	const uint8_t *data;
	uint64_t size;
	uint64_t tail;
	uint64_t published; /* the tail that the writer knows */
	uint64_t end;	    /* the head when the round began */
	uint64_t lost_at_end;
	uint64_t lost_reported;
	uint64_t last_time; /* for its user: keeps the thread's time from going backwards */
	pid_t pid, tid;
	bool is_shared; /* by threads; the host writes it, with records that say whose */
	bool closed;
	bool damaged; /* something in it made no sense, and was skipped */
};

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

static inline bool ring_has_items(const struct ring_reader *reader)
{
	return reader->tail != reader->end || reader->lost_at_end > reader->lost_reported;
}

struct region_reader {
	struct region region;
	VEC(struct ring_reader) rings; /* those that were ever used, by number */
	uint64_t lost_reported;
	bool is_shared;
};

/* Begins a round, and recycles the rings that the last one finished. 0 or -ENOMEM. */
int region_reader_begin(struct region_reader *reader);

/* Hits lost for want of a ring since the last call. */
uint64_t region_reader_take_lost(struct region_reader *reader);

void region_reader_free(struct region_reader *reader);
