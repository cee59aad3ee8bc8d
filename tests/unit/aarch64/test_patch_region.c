/* Which instructions a jump may replace, against the labels of data/regions_aarch64.s. */
#define REGIONS_SOURCE "regions_aarch64.s"
#include "unit/patch_regions.h"

/* The sites are adjacent, and one is a branch's target, neither of which matters here. */
static void each_site_has_its_own_instruction(void)
{
	static const char *const cases[] = {"nop",     "plain",	      "before_target", "branch",
					    "literal", "system_call", "return"};
	struct patch_region_rules rules = {.entered_anywhere = true};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_and_take(&rules, cases[i]);
	CU_ASSERT_EQUAL(rules.taken.count, 0);
}

static void a_barrier_is_alone_already(void)
{
	uint64_t barrier = label("plain", "site");

	expect_region(&(struct patch_region_rules){.barriers = &barrier, .barrier_count = 1},
		      "plain");
}

static void calls_move_without_a_shadow_stack(void)
{
	expect_region(&usual, "call");
	expect_region(&usual, "indirect_call");
	expect_refusal(&shadow_stack, "call", "shadow stack");
	expect_refusal(&shadow_stack, "indirect_call", "shadow stack");
}

static void instructions_that_stay(void)
{
	expect_refusal(&usual, "landing", "mark of an indirect branch's target");
	expect_refusal(&usual, "signing", "mark of an indirect branch's target");
	expect_refusal(&usual, "breakpoint", "cannot be moved");
	expect_refusal(&usual, "signed_by_link", "cannot be moved");
}

static void data_below_the_stack_pointer_is_kept(void)
{
	expect_refusal(&usual, "filled_frame", "below the stack pointer");
	expect_region(&usual, "empty_frame");
}

static void a_site_is_an_instruction(void)
{
	expect_refusal(&usual, "unallocated", "cannot be decoded");
	expect_refusal(&usual, "data", "cannot be decoded");
}

UNIT_MAIN("patch_region", TEST(each_site_has_its_own_instruction), TEST(a_barrier_is_alone_already),
	  TEST(calls_move_without_a_shadow_stack), TEST(instructions_that_stay),
	  TEST(data_below_the_stack_pointer_is_kept), TEST(a_site_is_an_instruction))
