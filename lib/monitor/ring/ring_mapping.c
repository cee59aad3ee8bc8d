#include "monitor/ring/ring_mapping.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "proc/status.h"

#define RETRY_AFTER NS_PER_SECOND

/* After mlockall() our pages would be locked too, and count against the target's limit on that. */
static void unlock(struct injection *injection, uint64_t start, uint64_t size)
{
	const struct thread *thread =
		injection->thread ? injection->thread : address_space_thread(injection->space);
	struct status status;

	if (thread && thread_status(thread, &status, NULL) == 0 && status.locked_bytes)
		INJECT(injection, NULL, munlock, start, size);
}

int64_t ring_mapping_add_private(struct injection *injection, uint64_t size, struct error *err)
{
	int64_t start = INJECT(injection, err, mmap, 0, size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX, 0);

	if (start >= 0)
		unlock(injection, (uint64_t)start, size);
	return start;
}

int64_t ring_mapping_add_link(struct injection *injection, struct error *err)
{
	int64_t link = ring_mapping_add_private(injection, LINK_SIZE, err);

	if (link < 0)
		return link;

	int64_t result =
		INJECT(injection, err, madvise, (uint64_t)link, LINK_SIZE, MADV_WIPEONFORK);

	if (result < 0)
		INJECT(injection, NULL, munmap, (uint64_t)link, LINK_SIZE);
	return result < 0 ? result : link;
}

/* Notes that the target maps the region from the old end to `end`, and a spare page, at `start`. */
static void note_range(struct ring_mapping *mapping, uint64_t start, uint64_t end)
{
	mapping->spare_page = start + (end - mapping->end);
	mapping->end = end;
	mapping->ranges.items[mapping->ranges.count++] =
		(struct code_range){start, mapping->spare_page};
}

int ring_mapping_begin(struct ring_mapping *mapping, struct injection *injection, int fd,
		       uint64_t end, struct error *err)
{
	uint64_t size = end - REGION_HEADER_OFFSET + page_size();

	if (!vec_reserve(&mapping->ranges, 1))
		return fail_memory(err);

	int64_t result = INJECT(injection, err, mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED,
				(uint64_t)fd, REGION_HEADER_OFFSET);

	if (result < 0)
		return (int)result;

	uint64_t start = (uint64_t)result;

	mapping->end = REGION_HEADER_OFFSET;
	note_range(mapping, start, end);
	result = INJECT(injection, err, madvise, start, size, MADV_DONTFORK);
	if (result < 0)
		return (int)result;
	INJECT(injection, NULL, madvise, start, size, MADV_DONTDUMP);
	unlock(injection, start, size);
	INJECT(injection, NULL, mprotect, start, region_header_end() - REGION_HEADER_OFFSET,
	       PROT_READ);
	mapping->header = start;
	return 0;
}

bool ring_mapping_may_extend(const struct ring_mapping *mapping)
{
	return mapping->header && mapping->spare_page &&
	       (!mapping->refused_at || monotonic_ns() - mapping->refused_at > RETRY_AFTER);
}

/* The new pages inherit MADV_DONTFORK from the spare one, so a fork at this moment gets none. */
uint64_t ring_mapping_extend(struct ring_mapping *mapping, struct injection *injection,
			     const struct batch *batch)
{
	uint64_t end = batch->offset + batch->size;
	int64_t start = -ENOMEM;

	if (end - REGION_HEADER_OFFSET <= address_space_allowance(injection->space) &&
	    vec_reserve(&mapping->ranges, 1)) {
		unlock(injection, mapping->spare_page, page_size());
		start = INJECT(injection, NULL, mremap, mapping->spare_page, page_size(),
			       end - mapping->end + page_size(), MREMAP_MAYMOVE);
	}
	/* The thread may have made the call, and then that address is the program's to use. */
	if (start == -ESRCH)
		mapping->spare_page = 0;
	mapping->refused_at = start > 0 ? 0 : monotonic_ns();
	if (start <= 0)
		return 0;
	note_range(mapping, (uint64_t)start, end);
	return mapping->spare_page - batch->size;
}

int ring_mapping_end(struct ring_mapping *mapping, struct injection *injection, struct error *err)
{
	int64_t result = 0;

	if (mapping->spare_page)
		mapping->ranges.items[mapping->ranges.count - 1].end += page_size();
	vec_each(range, &mapping->ranges)
		if (result == 0)
			result = INJECT(injection, err, munmap, range->start,
					range->end - range->start);
	ring_mapping_free(mapping);
	return (int)result;
}

void ring_mapping_free(struct ring_mapping *mapping)
{
	vec_free(&mapping->ranges);
	*mapping = (struct ring_mapping){0};
}
