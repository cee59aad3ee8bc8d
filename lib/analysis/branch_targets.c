/*
 * A jump must not cover a byte that anything leads to, and decoding all of a large file to find
 * those would take seconds. So the file is scanned without decoding, and the result errs on the
 * side of too many. A false target costs no more than a worse patch region, or a breakpoint. The
 * targets are:
 *
 * - wherever any bytes would lead if they were a long branch, or took an address relative to the
 *   pc;
 * - the entries of whatever looks like a jump table at such an address;
 * - the ends of restartable sequences, and XRay's sleds;
 * - what the file's own tables name (elf/entry_points.h).
 *
 * Too many bytes look like a short branch for those to be taken on trust. decoded_function.c adds
 * the real ones, for each function that it decodes and for its neighbours.
 */
#include "analysis/branch_targets.h"

#include "arch/code.h"
#include "base/cursor.h"
#include "base/ranges.h"
#include "base/shortage.h"
#include "elf/entry_points.h"
#include "elf/resident.h"
#include "elf/rseq.h"
#include "elf/xray.h"

#define MOST_CODE (UINT64_C(4) << 30)

/* Branches from further away are looked up in a list, and the others are searched for. */
#define NEAR 2048

struct search {
	struct branch_targets *branch_targets;
	const struct object *object;
	VEC(uint64_t) addresses;
	bool out_of_memory;
};

static bool covers(const struct branch_targets *branch_targets, uint64_t link_address)
{
	return link_address >= branch_targets->start && link_address < branch_targets->end;
}

static void set_bit(const struct branch_targets *branch_targets, uint8_t *bits,
		    uint64_t link_address)
{
	/*
	 * Addresses outside the code set a spare bit at the end, which saves an unpredictable
	 * branch.
	 */
	uint64_t bit = MIN(link_address - branch_targets->start,
			   branch_targets->end - branch_targets->start);

	bits[bit / 8] |= (uint8_t)(1U << bit % 8);
}

static bool has_bit(const struct branch_targets *branch_targets, const uint8_t *bits,
		    uint64_t link_address)
{
	uint64_t bit = link_address - branch_targets->start;

	return !covers(branch_targets, link_address) || bits[bit / 8] >> bit % 8 & 1;
}

void branch_targets_add(struct branch_targets *branch_targets, uint64_t link_address)
{
	set_bit(branch_targets, branch_targets->bits, link_address);
}

bool branch_targets_have(const struct branch_targets *branch_targets, uint64_t link_address)
{
	return has_bit(branch_targets, branch_targets->bits, link_address);
}

void branch_targets_add_indirect(struct branch_targets *branch_targets, uint64_t link_address)
{
	set_bit(branch_targets, branch_targets->bits, link_address);
	set_bit(branch_targets, branch_targets->indirect_bits, link_address);
}

bool branch_targets_have_indirect(const struct branch_targets *branch_targets,
				  uint64_t link_address)
{
	return has_bit(branch_targets, branch_targets->indirect_bits, link_address);
}

static struct cursor table_at(const struct object *object, uint64_t link_address, uint64_t most)
{
	size_t size = 0;
	const uint8_t *bytes = object_bytes(object, link_address, &size);

	return cursor_over(bytes, bytes ? MIN(size, most) : 0, HOST_BIG_ENDIAN);
}

static bool next_case(const struct branch_targets *branch_targets, struct cursor *table,
		      uint64_t base, uint64_t *target)
{
	*target = base + (uint64_t)cursor_signed(table, 4);
	return !table->failed && covers(branch_targets, *target);
}

bool branch_targets_table_at(const struct branch_targets *branch_targets,
			     const struct object *object, uint64_t link_address)
{
	struct cursor table = table_at(object, link_address, 4);
	uint64_t target;

	return next_case(branch_targets, &table, link_address, &target);
}

static void on_branch(void *context, uint64_t from, uint64_t target)
{
	(void)from;
	branch_targets_add(((struct search *)context)->branch_targets, target);
}

static void on_entry_point(void *context, uint64_t link_address)
{
	branch_targets_add_indirect(((struct search *)context)->branch_targets, link_address);
}

static void on_address(void *context, uint64_t link_address)
{
	struct search *search = context;

	branch_targets_add_indirect(search->branch_targets, link_address);
	if (branch_targets_table_at(search->branch_targets, search->object, link_address))
		search->out_of_memory |= !vec_push(&search->addresses, link_address);
}

/* A jump table ends where an entry leads outside the code, or where the next table starts. */
static void add_jump_tables(struct search *search)
{
	ranges_sort(&search->addresses);
	for (size_t i = 0; i < search->addresses.count; i++) {
		uint64_t base = search->addresses.items[i], target;
		uint64_t next = i + 1 < search->addresses.count ? search->addresses.items[i + 1]
								: UINT64_MAX;
		struct cursor table = table_at(search->object, base, next - base);

		while (next_case(search->branch_targets, &table, base, &target))
			branch_targets_add_indirect(search->branch_targets, target);
	}
}

static void scan_code(const struct object *object, const struct reference_visitor *visitor)
{
	for (struct code_window window = {0}; object_next_window(object, &window);)
		code_scan_references(window.bytes, window.reach, window.link_address, visitor);
}

int branch_targets_find(struct branch_targets *branch_targets, struct object *object,
			struct error *err)
{
	struct search search = {.branch_targets = branch_targets, .object = object};
	struct reference_visitor visitor = {on_branch, on_address, &search};
	struct code_range sequence;
	uint64_t sled;
	size_t count;
	const struct segment *segments = object_segments(object, &count);

	*branch_targets = (struct branch_targets){.start = UINT64_MAX};
	for (size_t i = 0; i < count; i++) {
		if (!segments[i].executable)
			continue;
		branch_targets->start = MIN(branch_targets->start, segments[i].link_address);
		branch_targets->end =
			MAX(branch_targets->end, segments[i].link_address + segments[i].file_size);
	}
	if (branch_targets->end <= branch_targets->start ||
	    branch_targets->end - branch_targets->start > MOST_CODE)
		return fail(err, ENOTSUP, "its code is empty or spread too far");

	size_t size = (branch_targets->end - branch_targets->start) / 8 + 1;

	branch_targets->bits = calloc(2, size);
	if (!branch_targets->bits)
		return fail_memory(err);
	branch_targets->indirect_bits = branch_targets->bits + size;

	scan_code(object, &visitor);
	add_jump_tables(&search);
	/* A patch region must not span the end of a restartable sequence. */
	for (size_t at = 0; object_next_sequence(object, &at, &sequence);)
		branch_targets_add_indirect(branch_targets, sequence.end);
	/* XRay overwrites its sleds at run time, and must not cut a patch's jump in half. */
	for (size_t at = 0; object_next_sled(object, &at, &sled);)
		branch_targets_add_indirect(branch_targets, sled);
	vec_free(&search.addresses);
	if (search.out_of_memory)
		return fail_memory(err);
	shortage_watch();

	int result = object_each_entry_point(object, on_entry_point, &search, err);

	return result < 0 ? result : shortage_check("cannot read its tables", err);
}

void branch_targets_free(struct branch_targets *branch_targets)
{
	free(take_pointer(branch_targets->bits));
	vec_free(&branch_targets->far_branches);
}

/* ---- Where the branches to a target are ---- */

struct inquiry {
	uint64_t target;
	void (*visit)(void *context, uint64_t from);
	void *context;
};

static void ignore_address(void *context, uint64_t link_address)
{
	(void)context;
	(void)link_address;
}

/* Nearly all calls go to a symbol or an unwind entry, so few of them are kept. */
static void keep_if_far(void *context, uint64_t from, uint64_t target)
{
	struct search *search = context;
	struct branch_targets *branch_targets = search->branch_targets;

	if (from - target + NEAR > 2 * (uint64_t)NEAR &&
	    !branch_targets_have_indirect(branch_targets, target))
		search->out_of_memory |=
			!vec_push(&branch_targets->far_branches,
				  (struct far_branch){(uint32_t)(target - branch_targets->start),
						      (uint32_t)(from - branch_targets->start)});
}

static int compare_far_branches(const void *a, const void *b)
{
	return COMPARE(((const struct far_branch *)a)->target,
		       ((const struct far_branch *)b)->target);
}

bool branch_targets_find_far(struct branch_targets *branch_targets, const struct object *object)
{
	struct search search = {.branch_targets = branch_targets};

	if (branch_targets->has_far_branches)
		return true;
	branch_targets->far_branches.count = 0;
	scan_code(object, &(struct reference_visitor){keep_if_far, ignore_address, &search});
	vec_sort(&branch_targets->far_branches, compare_far_branches);
	branch_targets->has_far_branches = !search.out_of_memory;
	return branch_targets->has_far_branches;
}

static void visit_far(const struct branch_targets *branch_targets, const struct inquiry *inquiry)
{
	const struct far_branch *all = branch_targets->far_branches.items;
	uint64_t target = inquiry->target - branch_targets->start;
	size_t low = 0, high = branch_targets->far_branches.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].target < target)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < branch_targets->far_branches.count && all[low].target == target; low++)
		inquiry->visit(inquiry->context, branch_targets->start + all[low].from);
}

static void visit_if_wanted(void *context, uint64_t from, uint64_t target)
{
	const struct inquiry *inquiry = context;

	if (target == inquiry->target)
		inquiry->visit(inquiry->context, from);
}

/* The part of a segment that is at most `reach` away from an address. It may be empty. */
static struct code_range part_near(const struct segment *segment, uint64_t address, uint64_t reach)
{
	uint64_t start = MAX(segment->link_address, address - MIN(address, reach));

	return (struct code_range){start, MAX(start, MIN(segment->link_address + segment->file_size,
							 address + reach))};
}

static void visit_near(const struct segment *segment, struct inquiry *inquiry)
{
	struct code_range part = part_near(segment, inquiry->target, NEAR + INSTRUCTION_MAX);
	uint64_t target;

	if (part.start == part.end)
		return;
	code_scan_references(segment->bytes + (part.start - segment->link_address),
			     part.end - part.start, part.start,
			     &(struct reference_visitor){visit_if_wanted, ignore_address, inquiry});
	part = part_near(segment, inquiry->target, patch_sizes()->hop_reach);
	for (uint64_t at = part.start; at < part.end; at++)
		if (code_short_branch(segment->bytes + (at - segment->link_address), part.end - at,
				      at, &target))
			visit_if_wanted(inquiry, at, target);
}

bool branch_targets_each_source(struct branch_targets *branch_targets, const struct object *object,
				uint64_t target, void (*visit)(void *context, uint64_t from),
				void *context)
{
	struct inquiry inquiry = {target, visit, context};
	size_t count;
	const struct segment *segments = object_segments(object, &count);

	if (!branch_targets_find_far(branch_targets, object))
		return false;
	visit_far(branch_targets, &inquiry);
	for (size_t i = 0; i < count; i++)
		if (segments[i].executable)
			visit_near(&segments[i], &inquiry);
	return true;
}
