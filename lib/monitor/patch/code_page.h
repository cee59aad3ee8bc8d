/* A copy of one page of a target's code, which spares a system call for each look at it. */
#pragma once

#include "monitor/process/address_space.h"

/* A system call costs about as much as copying this many bytes. No page is smaller. */
#define CODE_PAGE 4096

struct code_page {
	uint64_t start; /* the runtime address of `bytes`; 0 while there is no copy */
	uint8_t bytes[CODE_PAGE];
};

static inline bool code_page_has(const struct code_page *page, uint64_t runtime_address)
{
	return page->start && runtime_address - page->start < CODE_PAGE;
}

/* Reads the page around an address, unless that is the one it has. False if it cannot be read. */
static inline bool code_page_load(struct code_page *page, const struct address_space *space,
				  uint64_t runtime_address)
{
	uint64_t start = align_down(runtime_address, CODE_PAGE);

	if (!code_page_has(page, runtime_address))
		page->start = address_space_read(space, start, page->bytes, CODE_PAGE) ? start : 0;
	return page->start;
}
