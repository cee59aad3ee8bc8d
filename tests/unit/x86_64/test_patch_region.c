/* Which instructions a jump replaces, against the labels of data/regions_x86_64.s. */
#define REGIONS_SOURCE "regions_x86_64.s"
#include "unit/patch_regions.h"

static void from_the_site_on(void)
{
	expect_region(&usual, "long");
	expect_region(&usual, "after");
}

static void from_before_the_site(void)
{
	expect_region(&usual, "before");
	expect_region(&usual, "both_sides");
}

static void into_padding(void)
{
	expect_region(&usual, "into_padding");
	expect_region(&usual, "short_padding");
	expect_region(&usual, "live_nops");
}

static void by_a_hop(void)
{
	expect_region(&usual, "hop");
	expect_region(&usual, "hop_back");
	expect_region(&usual, "hop_next_door");
	expect_region(&usual, "hop_furthest");
	expect_refusal(&usual, "hop_too_far", "a branch leads into the bytes");
	expect_refusal(&usual, "hop_no_room", "a branch leads into the bytes");
	expect_refusal(&usual, "one_byte", "a branch leads into the bytes");
}

static void a_call_is_the_last_resort(void)
{
	expect_region(&usual, "call_last");
	expect_region(&usual, "call_avoided");
	expect_region(&usual, "call_or_hop");
	expect_refusal(&usual, "call_first", "a call would return into");
	expect_refusal(&shadow_stack, "call_last", "shadow stack");
	expect_region(&shadow_stack, "call_or_hop");
}

static void instructions_that_stay(void)
{
	expect_refusal(&usual, "system_call", "the kernel may restart");
	expect_refusal(&usual, "landing", "mark of an indirect branch's target");
	expect_refusal(&usual, "breakpoint", "cannot be moved");
	expect_refusal(&usual, "halt", "the code ends");
}

static void no_branch_target_inside(void)
{
	static const char *const cases[] = {"by_long_branch", "by_short_branch", "by_address",
					    "by_table",	      "by_pointer",	 "by_symbol",
					    "by_exception",   "by_rseq",	 "by_xray"};

	expect_between(&usual, "unreferenced", "site", "far");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_region(&usual, cases[i]);
	expect_refusal(&usual, "into_the_middle", "the middle of an instruction");
}

static void a_barrier_stands_alone(void)
{
	uint64_t barrier = label("unreferenced", "end");
	const struct patch_region_rules rules = {.barriers = &barrier, .barrier_count = 1};

	expect_region(&rules, "unreferenced");
	barrier = label("unreferenced", "site");
	expect_refusal(&rules, "unreferenced", "has faulted");
	barrier = label("unreferenced", "far");
	expect_between(&rules, "unreferenced", "site", "far");
	barrier = label("long", "site");
	expect_region(&rules, "long");
}

static void data_in_code_is_not_changed(void)
{
	expect_region(&usual, "read_aside");
	expect_region(&usual, "read_padding");
	expect_refusal(&usual, "read_refused", "as data");
}

static void one_instruction_where_targets_are_unknown(void)
{
	const struct patch_region_rules preempted = {.entered_anywhere = true};

	expect_refusal(&usual, "computed", "addresses that it computes");
	expect_region(&usual, "computed_long");
	expect_refusal(&usual, "undecodable", "cannot be decoded");
	expect_region(&usual, "undecodable_long");
	expect_refusal(&usual, "past_undecodable", "cannot be decoded");
	expect_refusal(&preempted, "after", "goroutine");
	expect_region(&preempted, "long");
}

static void a_site_starts_an_instruction_of_a_function(void)
{
	struct patch_region region;
	const char *reason =
		patch_region_find(&decoded, &usual, label("long", "site") + 1, &region);

	CU_ASSERT(reason && strstr(reason, "cannot be decoded up to it"));
	expect_refusal(&usual, "no_function", "no symbol or unwind entry");
}

/* This marker is in no function, so it is refused whenever its own room will not do. */
static void a_marker_brings_its_room(void)
{
	uint64_t inside = label("marker", "inside");

	expect_region(&usual, "marker");
	expect_refusal(&(struct patch_region_rules){.barriers = &inside, .barrier_count = 1},
		       "marker", "no symbol");
	expect_refusal(&(struct patch_region_rules){.floor = inside}, "marker", "no symbol");
}

static void neighbours_share_only_if_they_must(void)
{
	const uint64_t sites[] = {label("roomy", "site"), label("roomy_next", "site"),
				  label("crowded", "site"), label("crowded_next", "site")};
	struct patch_region_rules rules = {.sites = sites, .site_count = ARRAY_SIZE(sites)};

	expect_and_take(&rules, "roomy");
	expect_and_take(&rules, "roomy_next");
	expect_and_take(&rules, "crowded");
	vec_free(&rules.taken);
}

static void a_region_keeps_off_the_one_before(void)
{
	struct patch_region_rules rules = {0};
	struct patch_region first = expect_between(&rules, "crowded", "start", "alone"), second;

	CU_ASSERT_PTR_NULL(
		patch_region_find(&decoded, &rules, label("crowded_next", "site"), &second));
	CU_ASSERT_EQUAL(second.start, first.start);
	REQUIRE(patch_region_take(&rules, &first));
	expect_refusal(&rules, "crowded_next", "a branch leads into the bytes");
	vec_free(&rules.taken);
}

static void padding_is_given_out_once(void)
{
	struct patch_region_rules rules = {0};

	expect_region(&rules, "late_return");
	expect_and_take(&rules, "first_hopper");
	expect_and_take(&rules, "second_hopper");
	expect_refusal(&rules, "third_hopper", "a branch leads into the bytes");
	expect_refusal(&rules, "late_return", "the code ends");

	expect_region(&rules, "after_overflow");
	expect_and_take(&rules, "overflow");
	expect_refusal(&rules, "after_overflow", "a branch leads into the bytes");
	vec_free(&rules.taken);
}

static void padding_with_a_site_is_not_used(void)
{
	uint64_t site = label("hop", "hop");

	expect_refusal(&(struct patch_region_rules){.sites = &site, .site_count = 1}, "hop",
		       "a branch leads into the bytes");
}

static void a_hook_hops_to_its_own_padding(void)
{
	uint64_t hop = label("hop", "hop");
	const struct syscall_site site = {.hook = label("hop", "start"),
					  .hook_end = label("hop", "end"),
					  .padding = {hop - 3, hop + 5}};
	struct patch_region_rules rules = {0};
	struct patch_region region;

	CU_ASSERT_PTR_NULL(patch_region_for_hook(&rules, &site, &region));
	CU_ASSERT(region.start == site.hook && region.end == site.hook_end && region.hop == hop);
	REQUIRE(patch_region_take(&rules, &region));
	CU_ASSERT_PTR_NOT_NULL(patch_region_for_hook(&rules, &site, &region));
	vec_free(&rules.taken);
}

UNIT_MAIN("patch_region", TEST(from_the_site_on), TEST(from_before_the_site), TEST(into_padding),
	  TEST(by_a_hop), TEST(a_call_is_the_last_resort), TEST(instructions_that_stay),
	  TEST(no_branch_target_inside), TEST(a_barrier_stands_alone),
	  TEST(data_in_code_is_not_changed), TEST(one_instruction_where_targets_are_unknown),
	  TEST(a_site_starts_an_instruction_of_a_function), TEST(a_marker_brings_its_room),
	  TEST(neighbours_share_only_if_they_must), TEST(a_region_keeps_off_the_one_before),
	  TEST(padding_is_given_out_once), TEST(padding_with_a_site_is_not_used),
	  TEST(a_hook_hops_to_its_own_padding))
