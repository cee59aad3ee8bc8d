/* Whether the program's memory is readable, and the link's cache of the pages that were. */
#pragma once

#include <asm/errno.h>

#include "runtime/routines/routine.h"

/*
 * rt_sigprocmask() reads its signal set before it finds that the request is not valid. So it fails
 * with EINVAL if that word is readable and with EFAULT if not, and it changes nothing.
 */
INLINED int64_t try_word(uint64_t runtime_address)
{
	return system_call(__NR_rt_sigprocmask, UINT64_MAX, runtime_address, 0, sizeof(uint64_t));
}

/* Any other refusal than EFAULT is a seccomp filter's, and then the page has to be tried. */
INLINED bool kernel_can_read(uint64_t pointer)
{
	/* The processor ignores a tag, but the kernel only takes one if the program has asked. */
	for (uint64_t word = pointer & ~UINT64_C(7); try_word(word) == -EFAULT;
	     word &= ADDRESS_MASK)
		if (word == (word & ADDRESS_MASK))
			return false;
	return true;
}

/* In an address these bits are the offset in a span, and in an entry they stand for pages. */
#define SPAN_BITS ((UINT64_C(1) << KNOWN_SPAN_SHIFT) - 1)

INLINED uint64_t *cache_entry(struct link *link, uint64_t address)
{
	return &link->known_pages[known_pages_position(address)];
}

INLINED unsigned int page_in_span(uint64_t address)
{
	return (uint16_t)address >> KNOWN_PAGE_SHIFT;
}

INLINED bool page_is_known(struct link *link, uint64_t pointer)
{
	uint64_t address = pointer & ADDRESS_MASK;
	uint64_t entry = __atomic_load_n(cache_entry(link, address), __ATOMIC_RELAXED);

	return LIKELY((entry ^ address) >> KNOWN_SPAN_SHIFT == 0) &&
	       LIKELY(entry >> page_in_span(address) & 1);
}

INLINED void remember_page(struct link *link, uint64_t address)
{
	uint64_t *place = cache_entry(link, address);
	uint64_t entry = __atomic_load_n(place, __ATOMIC_RELAXED);

	if ((entry ^ address) > SPAN_BITS)
		entry = address & ~SPAN_BITS;
	__atomic_store_n(place, entry | UINT64_C(1) << page_in_span(address), __ATOMIC_RELAXED);
}

/* A page that has gone since the kernel was asked faults once, and the monitor then forgets it. */
INLINED bool page_is_readable(struct link *link, uint64_t pointer)
{
	if (page_is_known(link, pointer))
		return true;
	/* Most bad pointers are NULL and its members. */
	if ((pointer & ADDRESS_MASK) < SMALLEST_PAGE || !kernel_can_read(pointer))
		return false;
	remember_page(link, pointer & ADDRESS_MASK);
	return true;
}
