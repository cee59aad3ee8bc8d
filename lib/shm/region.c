#include "shm/region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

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
