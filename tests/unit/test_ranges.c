/* Sorting by address agrees with qsort(), and moves each item whole. */
#include "base/ranges.h"
#include "base/vec.h"
#include "unit/workshop.h"

struct item {
	uint64_t address;
	uint64_t check; /* the address's complement */
};

static void check_sorting_in(size_t old_count, size_t new_count, uint64_t spread)
{
	AUTO_VEC VEC(struct item) items = {0}, wanted = {0};

	for (size_t i = 0; i < old_count + new_count; i++) {
		uint64_t address = (uint64_t)random() * (uint64_t)random() % spread;

		REQUIRE(vec_push(&items, (struct item){address, ~address}));
		if (items.count == old_count)
			vec_sort(&items, compare_u64);
	}
	REQUIRE(vec_copy(&wanted, &items));
	vec_sort(&wanted, compare_u64);
	ranges_sort_in(&items, old_count);
	CU_ASSERT(!items.count ||
		  memcmp(items.items, wanted.items, items.count * sizeof(struct item)) == 0);
}

static void new_items_are_sorted_in_among_the_old(void)
{
	static const size_t counts[] = {0, 1, 2, 7, 1000};

	srandom(1);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(counts); j++) {
			check_sorting_in(counts[i], counts[j], 5);
			check_sorting_in(counts[i], counts[j], UINT64_MAX);
		}
	}
}

UNIT_MAIN("ranges", TEST(new_items_are_sorted_in_among_the_old))
