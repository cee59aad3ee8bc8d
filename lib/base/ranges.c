#include "base/ranges.h"

#include <stdlib.h>
#include <string.h>

#define MOST_STEPS 12 /* from a hint */
#define DIGIT_BITS 8
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)

static uint64_t start_of(const void *items, size_t index, size_t item_size)
{
	return *(const uint64_t *)(const void *)((const char *)items + index * item_size);
}

static void sort_by_digit(char *to, const char *from, size_t count, size_t item_size,
			  unsigned shift)
{
	size_t places[DIGIT_MASK + 2] = {0};

	for (size_t i = 0; i < count; i++)
		places[(start_of(from, i, item_size) >> shift & DIGIT_MASK) + 1]++;
	for (size_t digit = 1; digit <= DIGIT_MASK; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++) {
		size_t place = places[start_of(from, i, item_size) >> shift & DIGIT_MASK]++;

		memcpy(to + place * item_size, from + i * item_size, item_size);
	}
}

/*
 * A radix sort is used for speed, since a target may be stopped meanwhile, and the addresses of one
 * file differ in few digits.
 */
void ranges_sort_items(void *items, size_t count, size_t item_size)
{
	uint64_t differing = 0;
	size_t ordered = 1;

	while (ordered < count &&
	       start_of(items, ordered - 1, item_size) <= start_of(items, ordered, item_size))
		ordered++;
	if (ordered >= count)
		return;

	AUTO_FREE char *spare = reallocarray(NULL, count, item_size);
	char *from = items, *to = spare;

	if (!spare) {
		qsort(items, count, item_size, compare_u64);
		return;
	}
	for (size_t i = 1; i < count; i++)
		differing |= start_of(items, i, item_size) ^ start_of(items, 0, item_size);
	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		char *sorted = to;

		if (!(differing >> shift & DIGIT_MASK))
			continue;
		sort_by_digit(sorted, from, count, item_size, shift);
		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, count * item_size);
}

/* From the last new item down, each old one moves once, straight to its place. */
void ranges_sort_items_in(void *items, size_t count, size_t item_size, size_t first)
{
	size_t left = count - first;
	AUTO_FREE char *added = first && left ? reallocarray(NULL, left, item_size) : NULL;
	char *all = items;

	if (!added) {
		if (left)
			ranges_sort_items(items, count, item_size);
		return;
	}
	memcpy(added, all + first * item_size, left * item_size);
	ranges_sort_items(added, left, item_size);
	for (size_t end = first; left > 0; left--) {
		size_t place = ranges_items_up_to(all, end, item_size,
						  start_of(added, left - 1, item_size));

		memmove(all + (place + left) * item_size, all + place * item_size,
			(end - place) * item_size);
		memcpy(all + (place + left - 1) * item_size, added + (left - 1) * item_size,
		       item_size);
		end = place;
	}
}

size_t ranges_items_up_to(const void *items, size_t count, size_t item_size, uint64_t link_address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (start_of(items, middle, item_size) <= link_address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t ranges_items_up_to_near(const void *items, size_t count, size_t item_size,
			       uint64_t link_address, size_t *hint)
{
	size_t at = MIN(*hint, count);

	for (size_t steps = 0; steps < MOST_STEPS; steps++) {
		if (at < count && start_of(items, at, item_size) <= link_address)
			at++;
		else if (at > 0 && start_of(items, at - 1, item_size) > link_address)
			at--;
		else
			return *hint = at;
	}
	return *hint = ranges_items_up_to(items, count, item_size, link_address);
}
