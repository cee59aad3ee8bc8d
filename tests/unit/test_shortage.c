/* A failed allocation is noticed, and one that only had to try a second way is not. */
#include <sys/mman.h>

#include "base/shortage.h"
#include "unit.h"

static void a_shortage_outlasts_other_failures(void)
{
	shortage_watch();
	CU_ASSERT(access("/nowhere/at/all", F_OK) < 0 && shortage_seen() == 0);
	errno = EMFILE;
	{
		KEEP_SHORTAGE;

		CU_ASSERT(access("/nowhere/at/all", F_OK) < 0);
	}
	CU_ASSERT_EQUAL(shortage_check("a test", NULL), -EMFILE);
}

static void a_heap_that_cannot_grow_is_no_shortage(void)
{
	void *blocks[64];

	errno = ENOMEM;
	CU_ASSERT_EQUAL(shortage_seen(), ENOMEM);

	void *end = as_pointer(align_up((uintptr_t)sbrk(0), page_size()) + page_size());

	CU_ASSERT(mmap(end, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
		       0) == end);
	shortage_watch();
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		CU_ASSERT_PTR_NOT_NULL(blocks[i] = malloc(64 << 10));
	CU_ASSERT_EQUAL(shortage_seen(), 0);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		free(blocks[i]);
}

UNIT_MAIN("shortages", TEST(a_shortage_outlasts_other_failures),
	  TEST(a_heap_that_cannot_grow_is_no_shortage))
