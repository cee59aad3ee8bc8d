/* Which patches support a site with no room, against the labels of data/regions_x86_64.s. */
#define REGIONS_SOURCE "regions_x86_64.s"
#include "analysis/patch_group.h"
#include "unit/patch_regions.h"

static bool all_is_free(void *context, struct code_range bytes)
{
	(void)context, (void)bytes;
	return true;
}

static bool none_is_moved(void *context, uint64_t link_address, struct code_range *out)
{
	(void)context, (void)link_address, (void)out;
	return false;
}

static struct patch_group group;

static bool find(struct patch_region_rules rules, const char *name)
{
	static const struct patch_layout empty = {all_is_free, none_is_moved, NULL};
	uint64_t site = label(name, "site");

	rules.layout = &empty;
	return patch_group_find(&decoded, &rules, site, &group);
}

static const struct patch_region *last_region(void)
{
	return &group.regions[group.region_count - 1];
}

static void a_hop_borrows_bytes(void)
{
	REQUIRE(find(usual, "lent") && group.region_count == 2 && group.need_count == 1);
	CU_ASSERT_EQUAL(group.regions[0].start, label("lent", "lender"));
	CU_ASSERT_EQUAL(last_region()->hop, label("lent", "hop"));
	CU_ASSERT_EQUAL(group.needs[0].target, 0);
}

static void a_return_is_bypassed(void)
{
	REQUIRE(find(shadow_stack, "bypassed") && group.region_count == 3 && group.need_count == 2);
	CU_ASSERT(last_region()->is_bypassed);
	CU_ASSERT_EQUAL(group.needs[0].support, label("bypassed", "before"));
	CU_ASSERT_EQUAL(group.needs[1].support, label("bypassed", "branch") + 2);
}

static void a_target_is_covered(void)
{
	REQUIRE(find(usual, "covered") && group.region_count == 2 && group.need_count == 1);
	CU_ASSERT_EQUAL(last_region()->end, label("covered", "branch"));
	CU_ASSERT_EQUAL(group.needs[0].support, label("covered", "branch"));
	CU_ASSERT_EQUAL(group.needs[0].target, label("covered", "target"));
}

static void every_way_in_has_to_move(void)
{
	static const char *const cases[] = {"also_called",	 "also_in_table",
					    "also_from_nowhere", "also_from_sequence",
					    "also_from_data",	 "tight_loop"};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		CHECK(!find(usual, cases[i]), "%s", cases[i]);
}

static void no_group_has_a_barrier_or_hides_a_resume_point(void)
{
	uint64_t before = label("bypassed", "before"), site = label("bypassed", "site");

	CU_ASSERT(!find((struct patch_region_rules){.barriers = &before, .barrier_count = 1},
			"bypassed"));
	CU_ASSERT(
		!find((struct patch_region_rules){.resume_points = &site, .resume_point_count = 1},
		      "bypassed"));
	CU_ASSERT(!find((struct patch_region_rules){.entered_anywhere = true}, "bypassed"));
}

static void a_signed_offset_may_lead_anywhere(void)
{
	expect_refusal(&usual, "signed_offset", "addresses that it computes");
}

UNIT_MAIN("patch_group", TEST(a_hop_borrows_bytes), TEST(a_return_is_bypassed),
	  TEST(a_target_is_covered), TEST(every_way_in_has_to_move),
	  TEST(no_group_has_a_barrier_or_hides_a_resume_point),
	  TEST(a_signed_offset_may_lead_anywhere))
