/* Sizing and mapping the shared memory of layout.h. */
#pragma once

#include "base/error.h"
#include "ring/layout.h"

#define load_shared(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define store_shared(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)

/* The first rings have `ring_size` bytes. Later ones are smaller, which caps the total. */
struct geometry {
	uint64_t ring_size; /* a power of two */
	uint32_t ring_count;
};

struct geometry geometry_for(uint64_t ring_size);

/* Makes it smaller. False if it is the smallest already. */
bool geometry_shrink(struct geometry *geometry);

uint64_t geometry_size(const struct geometry *geometry);

/* Where a ring's data lies in the region. */
void geometry_ring(const struct geometry *geometry, uint32_t number, uint64_t *offset,
		   uint64_t *size);

/* What the monitor tells the host of a region, along with its memfd. */
struct region_news {
	uint64_t id;
	struct geometry geometry;
	pid_t pid;
};

struct region {
	struct region_header *header; /* NULL if not mapped */
	struct geometry geometry;
};

/* Sizes and seals an empty memfd, so that nobody can shrink it under a reader, and sets it up. */
int region_create(struct region *region, int fd, const struct geometry *geometry,
		  struct error *err);
int region_map(struct region *region, int fd, const struct geometry *geometry, struct error *err);
void region_unmap(struct region *region);

/* Frees its memory, even if a target still maps it. */
void region_discard(const struct region *region);

/* One private page lies just before the header, for data at a fixed distance from it. */
void *region_private_page(const struct region *region);
