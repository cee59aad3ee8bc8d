#include "elf/ranges.h"

#include <stdlib.h>
#include <string.h>

#define DIGIT_BITS 8
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)

static uint64_t start_of(const void *items, size_t index, size_t item_size)
{
	const struct code_range *range = (const void *)((const char *)items + index * item_size);

	return range->start;
}

static int compare_starts(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	return COMPARE(a->start, b->start);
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

	if (count < 2)
		return;

	AUTO_FREE char *spare = reallocarray(NULL, count, item_size);
	char *from = items, *to = spare;

	if (!spare) {
		qsort(items, count, item_size, compare_starts);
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
