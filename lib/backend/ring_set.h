/* The host's side of the rings in which backends deliver hits. */
#pragma once

#include "shm/region.h"
#include "shm/ring_reader.h"

/* The rings of one address space, or the one ring that the host fills for a kernel backend. */
struct ring_set {
	uint64_t id;
	pid_t pid;
	struct region_reader reader;
	struct ring_view own_ring; /* only in the set that the host itself writes */
	bool ended;		   /* nothing more will be written */
	bool finished;		   /* a round that began after it ended has looked at it */
};

/* This is several times the largest record, whose every field could be a whole kernel sample. */
#define OWN_RING_SIZE (UINT64_C(4) << 20)

/* Maps a region that the monitor has made, and whose memfd is `fd`, into an empty set. */
int ring_set_map(struct ring_set *set, const struct region_info *info, int fd, struct error *err);

/* Gives an empty set one ring in private memory, for the host to write. False if memory ran out. */
MUST_CHECK bool ring_set_make_own(struct ring_set *set);

/* Frees the set itself too. */
void ring_set_free(struct ring_set *set);
