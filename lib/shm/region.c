#include "shm/region.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define CHECK_OFFSET(type, member, offset) \
	static_assert(offsetof(struct type, member) == (offset), #type "." #member)

CHECK_OFFSET(region_header, alive, REGION_ALIVE);
CHECK_OFFSET(region_header, wait_for_room, REGION_WAIT_FOR_ROOM);
CHECK_OFFSET(region_header, reader, REGION_READER);
CHECK_OFFSET(region_header, orders_clock, REGION_ORDERS_CLOCK);
CHECK_OFFSET(region_header, index, REGION_INDEX);
CHECK_OFFSET(region_header, sole_slot, REGION_SOLE_SLOT);
CHECK_OFFSET(region_header, first_index, INDEX_SHIFT_MASK + 1);
CHECK_OFFSET(slot, key, SLOT_KEY);
CHECK_OFFSET(slot, ring, SLOT_RING);
CHECK_OFFSET(slot, data, SLOT_DATA);
CHECK_OFFSET(slot, mask, SLOT_MASK);
CHECK_OFFSET(ring, head, RING_HEAD);
CHECK_OFFSET(ring, limit, RING_LIMIT);
CHECK_OFFSET(ring, lost, RING_LOST);
CHECK_OFFSET(ring, lost_noted, RING_LOST_NOTED);
CHECK_OFFSET(ring, ask_from, RING_ASK_FROM);
CHECK_OFFSET(ring, stack_seen, RING_STACK_SEEN);
CHECK_OFFSET(ring, tid, RING_TID);
CHECK_OFFSET(ring, has_asked, RING_HAS_ASKED);
CHECK_OFFSET(ring, tail, RING_TAIL);
CHECK_OFFSET(ring, waiting, RING_WAITING);
static_assert(sizeof(struct slot) == 1 << SLOT_SHIFT, "an entry of the index");
static_assert(sizeof(struct ring) == LINK_KNOWN_PAGES - LINK_SINK, "a ring's control block");
static_assert(sizeof(struct record) == RECORD_SIZE, "a record's header");

/* On its way to the full size a thread leaves smaller rings that add up to as much again. */
#define FULL_RINGS_IN_BUDGET 24
#define LEAST_BUDGET (UINT64_C(64) << 20)

/* A free ring only serves for its own size, so the file needs more room than the budget. */
#define BUDGETS_IN_FILE 8

struct geometry geometry_for(uint64_t ring_size)
{
	uint64_t budget = MAX(FULL_RINGS_IN_BUDGET * ring_size, LEAST_BUDGET);
	uint64_t file_size = BUDGETS_IN_FILE * budget + (REGION_MAX_RINGS << SMALLEST_RING_LOG2);
	struct rlimit limit;

	/* A larger file would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
		file_size = MIN(file_size, align_down(limit.rlim_cur, LARGEST_PAGE));
	return (struct geometry){ring_size, budget, file_size};
}

uint64_t region_header_end(void)
{
	return REGION_HEADER_OFFSET + align_up(sizeof(struct region_header), page_size());
}

static void set_view(struct region *region, void *start, uint64_t size)
{
	region->ledger = start;
	region->header = region_at(region, REGION_HEADER_OFFSET);
	region->size = size;
}

int region_map(struct region *region, int fd, const struct geometry *geometry, struct error *err)
{
	uint64_t size = region_header_end();
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	if (start == MAP_FAILED)
		return fail_errno(err, "cannot map the rings");
	madvise(start, size, MADV_DONTDUMP);
	set_view(region, start, size);
	region->geometry = *geometry;
	return 0;
}

int region_create(struct region *region, int fd, const struct geometry *geometry, struct error *err)
{
	if (geometry->file_size < region_header_end())
		return fail(err, EFBIG,
			    "the tracer's limit on file sizes leaves no room for rings (raise "
			    "ulimit -f)");
	if (ftruncate(fd, (off_t)geometry->file_size) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return fail_errno(err, "cannot size the rings");

	int result = region_map(region, fd, geometry, err);

	if (result == 0 && region->ledger)
		region->ledger->room = geometry->ring_size;
	return result;
}

bool region_extend(struct region *region, uint64_t size)
{
	if (size <= region->size)
		return true;
	if (size > region->geometry.file_size)
		return false;
	size = align_up(size, page_size());

	void *start = mremap(region->ledger, region->size, size, MREMAP_MAYMOVE);

	if (start != MAP_FAILED)
		set_view(region, start, size);
	return start != MAP_FAILED;
}

void region_discard(const struct region *region, uint64_t offset, uint64_t size)
{
	if ((offset | size) % page_size() == 0)
		madvise(region_at(region, offset), size, MADV_REMOVE);
}

void region_unmap(struct region *region)
{
	if (region->ledger)
		munmap(region->ledger, region->size);
	*region = (struct region){0};
}
