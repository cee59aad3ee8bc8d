#include "monitor/patch/fresh_chunk.h"

static struct code_range whole_pages(struct code_range range)
{
	return (struct code_range){align_up(range.start, page_size()),
				   align_down(range.end, page_size())};
}

void fresh_chunk_begin(struct fresh_chunk *fresh, uint64_t start, int fd, struct code_range front,
		       struct code_range trampolines)
{
	fresh_chunk_end(fresh);
	*fresh = (struct fresh_chunk){start, fd, {whole_pages(front), whole_pages(trampolines)}};
}

struct code_range fresh_chunk_write(struct fresh_chunk *fresh, uint64_t runtime_address,
				    const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(fresh->untouched); i++) {
		struct code_range *untouched = &fresh->untouched[i];
		struct code_range run = {MAX(untouched->start, runtime_address),
					 MIN(untouched->end, runtime_address + size)};

		if (run.start >= run.end)
			continue;
		untouched->start = align_up(run.end, page_size());
		if (pwrite(fresh->fd, bytes + (run.start - runtime_address), run.end - run.start,
			   (off_t)(run.start - fresh->start)) == (ssize_t)(run.end - run.start))
			return run;
	}
	return (struct code_range){runtime_address, runtime_address};
}

void fresh_chunk_end(struct fresh_chunk *fresh)
{
	if (fresh->start)
		close_fd(&fresh->fd);
	*fresh = (struct fresh_chunk){0};
}
