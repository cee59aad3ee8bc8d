/* Making and mapping the shared memory of layout.h. */
#pragma once

#include "base/error.h"
#include "shm/layout.h"

#define LARGEST_PAGE (UINT64_C(64) << 10)
#define REGION_HEADER_OFFSET align_up(sizeof(struct ledger), LARGEST_PAGE)
#define SMALLEST_RING_LOG2 12

struct geometry {
	uint64_t ring_size; /* the most that a ring may grow to; a power of two */
	uint64_t budget;    /* rings stop growing when those in use add up to this */
	uint64_t file_size;
};

struct geometry geometry_for(uint64_t ring_size);

/* What the monitor tells the host of a region, along with its memfd. */
struct region_info {
	uint64_t id;
	struct geometry geometry;
	pid_t pid;
};

/* A view of the region from its start. It moves when it is extended. */
struct region {
	struct ledger *ledger;	      /* NULL if not mapped */
	struct region_header *header; /* NULL if not mapped */
	uint64_t size;
	struct geometry geometry;
};

static inline void *region_at(const struct region *region, uint64_t offset)
{
	return (uint8_t *)region->ledger + offset;
}

/* The offset of the first page after the header. */
uint64_t region_header_end(void);

/* Sizes and seals an empty memfd, so that nobody can shrink it under a reader, and sets it up. */
int region_create(struct region *region, int fd, const struct geometry *geometry,
		  struct error *err);

/* Maps the region in `fd`. With no `fd`, the region is this process's private memory. */
int region_map(struct region *region, int fd, const struct geometry *geometry, struct error *err);

/* Makes the view at least this large. False if the file is smaller, or if memory ran out. */
bool region_extend(struct region *region, uint64_t size);

/* Frees the memory of a part, even if a target still maps it. */
void region_discard(const struct region *region, uint64_t offset, uint64_t size);

void region_unmap(struct region *region);
