#include "ring/region.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>

#define CHECK_OFFSET(type, member, offset) \
	static_assert(offsetof(struct type, member) == (offset), #type "." #member)

CHECK_OFFSET(region_header, alive, REGION_ALIVE);
CHECK_OFFSET(region_header, wait_for_room, REGION_WAIT_FOR_ROOM);
CHECK_OFFSET(region_header, wait_for_ring, REGION_WAIT_FOR_RING);
CHECK_OFFSET(region_header, reader, REGION_READER);
CHECK_OFFSET(region_header, sole_thread, REGION_SOLE_THREAD);
CHECK_OFFSET(region_header, thread_count, REGION_THREAD_COUNT);
CHECK_OFFSET(region_header, ring_count, REGION_RING_COUNT);
CHECK_OFFSET(region_header, lost, REGION_LOST);
CHECK_OFFSET(region_header, owners, REGION_OWNERS);
CHECK_OFFSET(region_header, places, REGION_PLACES);
CHECK_OFFSET(region_header, index, REGION_INDEX);
CHECK_OFFSET(region_header, threads, REGION_THREADS);
CHECK_OFFSET(region_header, rings, REGION_RINGS);
CHECK_OFFSET(region_thread, key, THREAD_KEY);
CHECK_OFFSET(region_thread, own_tid, THREAD_OWN_TID);
CHECK_OFFSET(region_thread, serial, THREAD_SERIAL);
CHECK_OFFSET(region_thread, pid, THREAD_IDS);
CHECK_OFFSET(region_thread, ring, THREAD_RING);
CHECK_OFFSET(region_thread, muted, THREAD_MUTED);
CHECK_OFFSET(ring, key, RING_KEY);
CHECK_OFFSET(ring, head, RING_HEAD);
CHECK_OFFSET(ring, limit, RING_LIMIT);
CHECK_OFFSET(ring, bias, RING_BIAS);
CHECK_OFFSET(ring, lost, RING_LOST);
CHECK_OFFSET(ring, lost_noted, RING_LOST_NOTED);
CHECK_OFFSET(ring, pid, RING_IDS);
CHECK_OFFSET(ring, place, RING_PLACE);
CHECK_OFFSET(ring, tail, RING_TAIL);
CHECK_OFFSET(ring, waiting, RING_WAITING);
CHECK_OFFSET(ring, stack_seen, RING_STACK_SEEN);
static_assert(sizeof(struct region_thread) == 1 << THREAD_SHIFT, "a thread's entry");
static_assert(sizeof(struct ring) == 1 << RING_SHIFT, "a ring's control block");
static_assert(sizeof(struct record) == RECORD_SIZE, "a record's header");

#define SMALL_RING (UINT64_C(16) << 10)
#define LARGEST_PAGE (UINT64_C(64) << 10)
#define FEWEST_RINGS 16

/* Each tier's rings are an eighth the size of those before, down to SMALL_RING. */
static const uint32_t tier_counts[] = {8, 32, 256, 2048};

struct geometry geometry_for(uint64_t ring_size)
{
	struct geometry geometry = {ring_size, 0};

	for (size_t tier = 0; tier < ARRAY_SIZE(tier_counts); tier++)
		geometry.ring_count += tier_counts[tier];
	return geometry;
}

bool geometry_shrink(struct geometry *geometry)
{
	if (geometry->ring_size <= SMALL_RING && geometry->ring_count <= FEWEST_RINGS)
		return false;
	if (geometry->ring_size > SMALL_RING)
		geometry->ring_size /= 2;
	geometry->ring_count = MAX(geometry->ring_count * 2 / 3, FEWEST_RINGS);
	return true;
}

void geometry_ring(const struct geometry *geometry, uint32_t number, uint64_t *offset,
		   uint64_t *size)
{
	*offset = align_up(sizeof(struct region_header), LARGEST_PAGE);
	for (size_t tier = 0; tier < ARRAY_SIZE(tier_counts); tier++) {
		*size = MAX(geometry->ring_size >> (3 * tier),
			    MIN(geometry->ring_size, SMALL_RING));
		*offset += MIN(number, tier_counts[tier]) * *size;
		if (number < tier_counts[tier])
			return;
		number -= tier_counts[tier];
	}
}

uint64_t geometry_size(const struct geometry *geometry)
{
	uint64_t offset, size;

	geometry_ring(geometry, geometry->ring_count, &offset, &size);
	return align_up(offset, LARGEST_PAGE);
}

int region_map(struct region *region, int fd, const struct geometry *geometry, struct error *err)
{
	uint64_t size = geometry_size(geometry);
	uint8_t *start =
		mmap(NULL, page_size() + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return fail_errno(err, "cannot map %zu MiB of rings; use a smaller buffer",
				  (size_t)(size >> 20));
	*region = (struct region){(struct region_header *)(start + page_size()), *geometry};
	if (mprotect(start, page_size(), PROT_READ | PROT_WRITE) < 0 ||
	    mmap(region->header, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) ==
		    MAP_FAILED) {
		int code = errno;

		region_unmap(region);
		return fail_system(err, code, "cannot map the rings");
	}
	madvise(region->header, size, MADV_DONTDUMP);
	return 0;
}

int region_create(struct region *region, int fd, const struct geometry *geometry, struct error *err)
{
	if (ftruncate(fd, (off_t)geometry_size(geometry)) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return fail_errno(err, "cannot size the rings");

	int result = region_map(region, fd, geometry, err);

	if (result < 0 || !region->header)
		return result;
	region->header->ring_count = geometry->ring_count;
	for (uint32_t i = 0; i < geometry->ring_count; i++) {
		uint64_t offset, size;

		geometry_ring(geometry, i, &offset, &size);
		region->header->places[i] = offset | (uint64_t)__builtin_ctzll(size);
	}
	return 0;
}

void *region_private_page(const struct region *region)
{
	return (uint8_t *)region->header - page_size();
}

void region_discard(const struct region *region)
{
	madvise(region->header, geometry_size(&region->geometry), MADV_REMOVE);
}

void region_unmap(struct region *region)
{
	if (region->header)
		munmap(region_private_page(region), page_size() + geometry_size(&region->geometry));
	region->header = NULL;
}
