/* The host's side of the rings that backends deliver hits in. */
#pragma once

#include "shm/region.h"
#include "shm/ring_reader.h"

struct session_state;

/* The rings of one address space. */
struct feed {
	uint64_t id;
	pid_t pid;
	struct region_reader reader;
	struct ring_view own_ring; /* only in the feed that the host itself writes */
	bool ended;		   /* nothing more will be written */
	bool finished;		   /* and a round that began after that has read it */
};

/* Several times the largest record, whose every field could be a whole sample of the kernel's. */
#define OWN_FEED_SIZE (UINT64_C(4) << 20)

/* Takes the monitor's word of a region. A lack of memory becomes the session state's failure. */
void feed_add(struct session_state *state, const struct region_info *news, int fd);
void feed_end(struct session_state *state, uint64_t id);

/* Appends to the one feed that the host itself writes. It never drops: false if it is full. */
bool feed_write(struct session_state *state, const void *records, size_t size);

void feed_free(struct feed *feed);
