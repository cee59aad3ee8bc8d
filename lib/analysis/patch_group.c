/*
 * A site has no patch region if branch targets or the end of the code leave fewer than five bytes
 * around it, and no padding is near. A return that a branch leads to is the usual case. There are
 * three ways out, which are tried in this order:
 *
 * - Borrowing. Some instructions nearby are moved, though they have no site, and the bytes past
 *   their jump hold the jump of the site's hop.
 * - Bypassing. Every instruction that leads to the site is moved, and its relocated code is linked
 *   to the site's. Nothing is written at the site, which no thread reaches any more.
 * - Covering. The site's region takes in branch targets. Every branch to those is moved, and is
 *   linked to the relocated code of its target. This serves a return address or an entry, to which
 *   the ways are not known.
 *
 * An instruction that has to move for this may have no region either, so the search recurses. A
 * region only needs those that were found before it. So they can be written in an order in which
 * the program is sound after each, and no loop stays in relocated code for ever.
 */
#include "analysis/patch_group.h"

#include "analysis/ways_in.h"
#include "elf/rseq.h"

#define MOST_DEPTH 5
#define MOST_TRIES 64 /* at moving an instruction, for one site */

struct search {
	struct decoded_file *decoded;
	struct patch_region_rules rules; /* its layout is `layout` */
	struct patch_layout layout;	 /* the patches that there are, and the group so far */
	const struct patch_layout *others;
	uint64_t site;
	struct patch_group *group;
	struct patch_region waiting[MOST_DEPTH]; /* regions whose supports are being looked for */
	size_t depth;
	size_t tries;
};

/* ---- The layout ---- */

static bool overlap(struct code_range a, struct code_range b)
{
	return a.start < b.end && b.start < a.end;
}

static bool region_has(const struct patch_region *region, uint64_t link_address)
{
	return link_address >= region->start && link_address < region->end;
}

static bool region_uses(const struct patch_region *region, struct code_range bytes)
{
	uint64_t end = MAX(region->end, region->start + patch_region_poke_size(region));

	return overlap(bytes, (struct code_range){region->start, end}) ||
	       (region->hop && region->hop != region->start &&
		overlap(bytes,
			(struct code_range){region->hop, region->hop + patch_sizes()->jump}));
}

static bool is_free(void *context, struct code_range bytes)
{
	const struct search *s = context;

	for (size_t i = 0; i < s->group->region_count; i++)
		if (region_uses(&s->group->regions[i], bytes))
			return false;
	for (size_t i = 0; i < s->depth; i++)
		if (region_uses(&s->waiting[i], bytes))
			return false;
	return s->others->is_free(s->others->context, bytes);
}

static bool moved_by(void *context, uint64_t link_address, struct code_range *out)
{
	const struct search *s = context;

	for (size_t i = 0; i < s->group->region_count; i++) {
		const struct patch_region *region = &s->group->regions[i];

		*out = (struct code_range){region->start, region->end};
		if (region_has(region, link_address))
			return true;
	}
	return s->others->moved_by(s->others->context, link_address, out);
}

/* ---- Adding to the group ---- */

/* The handler of a fault may go on anywhere nearby, and a restartable sequence must stay whole. */
static bool may_be_tied(const struct search *s, struct code_range code)
{
	struct code_range sequence;

	for (size_t at = 0; object_next_sequence(s->decoded->object, &at, &sequence);)
		if (overlap(sequence, code))
			return false;
	return !patch_region_has_barrier(&s->rules, code);
}

static bool may_move(const struct search *s, const struct patch_region *region)
{
	return may_be_tied(s, (struct code_range){region->start, region->end}) &&
	       ways_in_prove_code(s->decoded, region->start, s->site);
}

static bool add_region(struct search *s, const struct patch_region *region)
{
	if (s->group->region_count == GROUP_MOST_REGIONS || !may_move(s, region))
		return false;
	s->group->regions[s->group->region_count++] = *region;
	return true;
}

static bool add_need(struct search *s, const struct patch_region *region, uint64_t support,
		     uint64_t target)
{
	if (s->group->need_count == GROUP_MOST_NEEDS)
		return false;
	s->group->needs[s->group->need_count++] =
		(struct group_need){region->start, support, target};
	return true;
}

/* Finds the supports of a region, and adds it. If that fails the group is as it was. */
static bool add_with(struct search *s, const struct patch_region *region,
		     bool (*find_supports)(struct search *s, struct patch_region *region))
{
	size_t regions = s->group->region_count, needs = s->group->need_count;

	if (s->depth == MOST_DEPTH)
		return false;

	struct patch_region *waiting = &s->waiting[s->depth++];

	*waiting = *region;

	bool is_added = find_supports(s, waiting) && add_region(s, waiting);

	s->depth--;
	if (!is_added) {
		s->group->region_count = regions;
		s->group->need_count = needs;
	}
	return is_added;
}

/* ---- Borrowing ---- */

static bool try_lender(struct search *s, const struct patch_region_rules *rules, uint64_t start,
		       struct patch_region *borrower)
{
	uint64_t jump = patch_sizes()->jump;
	struct region_request request = {.start = start, .last = start, .size = 2 * jump};
	struct patch_region lender;
	uint8_t code[PATCH_MAX];

	if (!patch_region_at(s->decoded, rules, &request, &lender) ||
	    lender.end - start < 2 * jump || !patch_hop(code, borrower->start, start + jump) ||
	    !add_region(s, &lender))
		return false;
	borrower->hop = start + jump;
	return true;
}

/* libc tests the pc around a system call that can be cancelled, so such code is left in place. */
static bool makes_system_call(const struct decoded_function *function)
{
	return decoded_function_has(function, INSTRUCTION_SYSTEM_CALL);
}

static bool find_lender(struct search *s, struct patch_region *borrower, bool with_calls)
{
	struct patch_region_rules rules = s->rules;
	uint64_t reach = patch_sizes()->hop_reach, end = borrower->start + reach;
	const char *reason;

	rules.calls_may_move = with_calls;
	for (uint64_t at = borrower->start - MIN(borrower->start, reach); at < end; at++) {
		const struct decoded_function *function =
			decoded_function_at(s->decoded, at, &reason);

		if (!function)
			continue;
		for (size_t i = makes_system_call(function) ? SIZE_MAX
							    : decoded_step_at(function, at);
		     i < function->steps.count; i++) {
			uint64_t start = function->range.start + function->steps.items[i].offset;

			if (start >= MIN(end, function->range.end))
				break;
			if (try_lender(s, &rules, start, borrower))
				return add_need(s, borrower, borrower->hop, 0);
		}
		at = MAX(at, function->range.end - 1);
	}
	return false;
}

/* ---- Bypassing and covering ---- */

static bool move(struct search *s, uint64_t link_address);

static bool link_from(struct search *s, const struct patch_region *region, uint64_t source,
		      uint64_t target)
{
	struct code_range moved;

	if (region_has(region, source))
		return source < target && add_need(s, region, source, target);
	return (moved_by(s, source, &moved) ? may_be_tied(s, moved) : move(s, source)) &&
	       add_need(s, region, source, target);
}

static bool link_ways_in(struct search *s, const struct patch_region *region, uint64_t target)
{
	struct ways_in ways;

	if (!ways_in_find(s->decoded, target, &ways))
		return false;
	if (!ways.before && !ways.branch_count)
		return false; /* it is no code, or some way has been missed */
	if (region->is_bypassed && ways.before && !link_from(s, region, ways.before, target))
		return false;
	for (size_t i = 0; i < ways.branch_count; i++)
		if (!link_from(s, region, ways.branches[i], target))
			return false;
	return true;
}

static bool link_to_start(struct search *s, struct patch_region *region)
{
	return link_ways_in(s, region, region->start);
}

static bool link_to_covered(struct search *s, struct patch_region *region)
{
	for (uint64_t at = region->start + 1; at < region->end; at++)
		if (branch_targets_have(&s->decoded->branch_targets, at) &&
		    patch_region_starts_instruction(s->decoded, at) && !link_ways_in(s, region, at))
			return false;
	return true;
}

/* ---- Moving one instruction ---- */

/* Until the jump has a place, region->hop is the region's own start. */
static bool support_hop(struct search *s, struct patch_region *region)
{
	struct patch_region placed = *region;

	if (patch_region_find_padding(s->decoded, &s->rules, &placed))
		region->hop = placed.hop;
	else if (!find_lender(s, region, false) &&
		 !(s->rules.calls_may_move && find_lender(s, region, true)))
		return false;
	return link_to_covered(s, region);
}

static bool try_regions(struct search *s, uint64_t link_address, bool as_hop, bool covers_targets)
{
	struct region_request request = {.last = link_address,
					 .size = as_hop ? patch_sizes()->hop : patch_sizes()->jump,
					 .covers_targets = covers_targets};
	struct patch_region region;

	if (as_hop && s->rules.hops_forbidden)
		return false;
	for (uint64_t back = 0; back <= MIN(link_address, INSTRUCTION_MAX); back++) {
		request.start = link_address - back;
		if (!patch_region_at(s->decoded, &s->rules, &request, &region))
			continue;
		region.hop = as_hop ? region.start : 0;
		if (add_with(s, &region, as_hop ? support_hop : link_to_covered))
			return true;
		/* Another start would have much the same code within reach. */
		if (!covers_targets)
			break;
	}
	return false;
}

static bool bypass(struct search *s, uint64_t link_address)
{
	struct region_request request = {.start = link_address, .last = link_address};
	struct patch_region region;

	if (!patch_region_at(s->decoded, &s->rules, &request, &region))
		return false;
	region.is_bypassed = true;
	return add_with(s, &region, link_to_start);
}

static bool move(struct search *s, uint64_t link_address)
{
	struct patch_region region;

	if (s->tries++ >= MOST_TRIES ||
	    !is_free(s, (struct code_range){link_address, link_address + 1}))
		return false;
	if (!patch_region_find(s->decoded, &s->rules, link_address, &region))
		return add_region(s, &region);
	return try_regions(s, link_address, true, false) || bypass(s, link_address) ||
	       try_regions(s, link_address, false, true) ||
	       try_regions(s, link_address, true, true);
}

bool patch_group_find(struct decoded_file *decoded, const struct patch_region_rules *rules,
		      uint64_t site, struct patch_group *out)
{
	struct search s = {.decoded = decoded,
			   .rules = *rules,
			   .layout = {is_free, moved_by, &s},
			   .others = rules->layout,
			   .site = site,
			   .group = out};

	s.rules.layout = &s.layout;
	s.rules.floor = 0;
	out->region_count = out->need_count = 0;
	return !patch_sizes()->jump_fits_all && move(&s, site);
}
