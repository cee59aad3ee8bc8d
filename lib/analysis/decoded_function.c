#include "analysis/decoded_function.h"

#include "arch/skim.h"
#include "elf/eh_frame.h"
#include "elf/instructions.h"
#include "elf/resident.h"

#define MOST_PADDING 64

#define MOST_SKIMMED 64
#define MOST_UNPACKED 256 /* functions */
#define TRIMS_PER_RELEASE 8
#define NEAR_STEPS 16
#define MOST_SIZE ((UINT64_C(1) << STEP_OFFSET_BITS) - MOST_PADDING)

struct decoding {
	struct decoded_file *decoded;
	struct decoded_function *function;
	uint32_t computed_registers; /* by the steps before `looked_back` */
	size_t looked_back;
	uint64_t header_end;
	bool jumps_by_arithmetic;
};

static bool decode_at(const struct decoded_file *decoded, uint64_t link_address,
		      struct instruction *out)
{
	return decode_in_file(decoded->decoder, decoded->object, link_address, out);
}

static struct step make_step(uint64_t offset, size_t length, unsigned int kind)
{
	return (struct step){offset & ((1U << STEP_OFFSET_BITS) - 1), false, length & 0x1f,
			     kind & 0xf};
}

static bool add_step(struct decoded_function *function, uint64_t link_address, size_t length,
		     unsigned int kind)
{
	return vec_push(&function->steps,
			make_step(link_address - function->range.start, length, kind));
}

static bool add_target(struct decoding *d, uint64_t target)
{
	branch_targets_add(&d->decoded->branch_targets, target);
	return !code_range_has(&d->function->range, target) ||
	       vec_push(&d->decoded->inner_targets, target);
}

/* ---- Computed jumps ---- */

/* Steps keep too little for what follows, which few functions need. False for a header. */
static bool decode_again(const struct decoding *d, size_t index, struct instruction *out)
{
	uint64_t at = d->function->range.start + d->function->steps.items[index].offset;

	return (index == 0 || at >= d->header_end) && decode_at(d->decoded, at, out);
}

/* Whether the last step so far to write the register gave it the result of arithmetic. */
static bool is_computed(struct decoding *d, int number)
{
	uint32_t bit = 1U << number, written = 0, computed = 0;
	struct instruction instruction;
	size_t count = d->function->steps.count;

	for (size_t i = count; i > d->looked_back;) {
		if (!decode_again(d, --i, &instruction) || instruction.writes < 0)
			continue;
		if (instruction.writes == number && !(written & bit) && count - i <= NEAR_STEPS)
			return instruction.computes;
		computed |= ((uint32_t)instruction.computes << instruction.writes) & ~written;
		written |= 1U << instruction.writes;
	}
	/* No later search has to go this far back again. */
	d->computed_registers = (d->computed_registers & ~written) | computed;
	d->looked_back = count;
	return d->computed_registers & bit;
}

static bool has_table(const struct decoding *d)
{
	struct instruction instruction;

	for (size_t i = 0; i < d->function->steps.count; i++)
		if (decode_again(d, i, &instruction) && instruction.reference &&
		    branch_targets_table_at(&d->decoded->branch_targets, d->decoded->object,
					    instruction.reference))
			return true;
	return false;
}

/* `number` is that of a register, or -1. */
static void note_jump_via(struct decoding *d, int number)
{
	if (number >= 0 && !d->jumps_by_arithmetic)
		d->jumps_by_arithmetic = is_computed(d, number);
}

static int thunk_register(struct thunk thunk)
{
	return thunk.kind == THUNK_INDIRECT_JUMP ? thunk.jump.jumps_via : -1;
}

/* Returns the register that an indirect jump goes through, even by way of a thunk; or -1. */
static int jump_register(const struct decoded_file *decoded, const struct instruction *instruction)
{
	if (instruction->kind != INSTRUCTION_JUMP && instruction->kind != INSTRUCTION_CALL)
		return instruction->jumps_via;

	struct thunk thunk =
		instruction->kind == INSTRUCTION_JUMP
			? object_thunk_called(decoded->object, decoded->decoder,
					      instruction->target)
			: object_thunk_at(decoded->object, decoded->decoder, instruction->address);

	return thunk_register(thunk);
}

/* ---- Reading a function ---- */

static bool note_flow(struct decoding *d, const struct instruction *instruction)
{
	struct branch_targets *branch_targets = &d->decoded->branch_targets;
	uint64_t reference = instruction->reference;

	if (code_range_has(&d->function->range, reference) &&
	    reference != d->function->range.start) {
		d->function->takes_own_label = true;
		branch_targets_add_indirect(branch_targets, reference);
	}

	note_jump_via(d, jump_register(d->decoded, instruction));
	return !instruction->target || add_target(d, instruction->target);
}

/* Adds the steps from `*at` on that note_flow() would have little to say of. */
static bool skim(struct decoding *d, uint64_t *at)
{
	struct decoded_function *function = d->function;
	struct skimmed run[MOST_SKIMMED];
	size_t size;
	const uint8_t *code = object_bytes(d->decoded->object, *at, &size);
	size_t count = code ? code_skim(code, size, *at, function->range, run, ARRAY_SIZE(run)) : 0;

	for (size_t i = 0; i < count && *at + run[i].length <= function->range.end; i++) {
		if (!add_step(function, *at, run[i].length, run[i].kind))
			return false;
		*at += run[i].length;
		if (run[i].kind == INSTRUCTION_PLAIN)
			continue;

		uint64_t target = *at + (uint64_t)run[i].distance;

		if (run[i].kind == INSTRUCTION_JUMP)
			note_jump_via(d, thunk_register(object_thunk_at(
						 d->decoded->object, d->decoded->decoder, target)));
		if (!add_target(d, target))
			return false;
	}
	return true;
}

/* Adds the padding that follows the function, up to the first byte that anything leads to. */
static bool read_padding(const struct decoded_file *decoded, struct decoded_function *function)
{
	struct instruction instruction;

	for (uint64_t at = function->range.end; at < function->range.end + MOST_PADDING;
	     at += instruction.length) {
		if (branch_targets_have(&decoded->branch_targets, at) ||
		    !decode_at(decoded, at, &instruction) ||
		    (instruction.kind != INSTRUCTION_NOP &&
		     instruction.kind != INSTRUCTION_BREAKPOINT))
			break;
		if (!add_step(function, at, instruction.length, instruction.kind))
			return false;
	}
	return true;
}

static bool read_function(struct decoding *d)
{
	struct decoded_function *function = d->function;
	struct instruction instruction;
	uint64_t size = function->range.end - function->range.start;

	if (size > MOST_SIZE) {
		function->unsure = "its function is too large";
		return true;
	}
	d->header_end = object_after_header(d->decoded->object, function->range.start);
	for (uint64_t at = function->range.start; at < function->range.end;
	     at += instruction.length) {
		if (at >= d->header_end && !skim(d, &at))
			return false;
		if (at == function->range.end)
			break;
		if (at > function->range.start && at < d->header_end) {
			instruction = (struct instruction){.address = at,
							   .length = (uint8_t)(d->header_end - at),
							   .kind = INSTRUCTION_FIXED,
							   .jumps_via = -1,
							   .writes = -1};
		} else if (!decode_at(d->decoded, at, &instruction) ||
			   instruction.length > function->range.end - at) {
			function->unsure = "its function has bytes that cannot be decoded";
			return true;
		}
		if (!add_step(function, at, instruction.length, instruction.kind) ||
		    !note_flow(d, &instruction))
			return false;
	}
	/*
	 * A computed jump can lead anywhere, unless it adds a table's entry to the table's address.
	 */
	if (d->jumps_by_arithmetic && (function->takes_own_label || !has_table(d)))
		function->unsure = "its function jumps to addresses that it computes";
	vec_each(target, &d->decoded->inner_targets) {
		size_t index = decoded_step_at(function, *target);

		if (index < function->steps.count &&
		    function->range.start + function->steps.items[index].offset != *target)
			function->steps.items[index].entered_inside = true;
	}
	return read_padding(d->decoded, function);
}

/* ---- Keeping functions ---- */

static bool can_pack(const struct decoded_function *function)
{
	vec_each(step, &function->steps)
		if (step->entered_inside || step->length > 0xf)
			return false;
	return function->steps.count > 0;
}

/* Returns a lasting copy, which lacks its steps if it is packed. NULL if memory ran out. */
static struct decoded_function *keep_function(struct decoded_file *decoded,
					      const struct decoded_function *draft)
{
	const struct step *steps = draft->steps.items;
	size_t count = draft->steps.count, size = can_pack(draft) ? count : 0;
	struct decoded_function *kept = bump_take(&decoded->function_memory, sizeof(*kept) + size);

	if (!kept)
		return NULL;
	*kept = *draft;
	kept->steps = (struct steps){NULL, count, count};
	kept->is_packed = size;
	for (size_t i = 0; i < size; i++)
		kept->packed[i] = (uint8_t)(steps[i].kind << 4 | steps[i].length);
	if (kept->is_packed)
		return kept;
	kept->steps.items = bump_copy(&decoded->function_memory, steps, count * sizeof(*steps));
	return kept->steps.items ? kept : NULL;
}

/* Gives a function its steps, if it lacks them. False if memory ran out. */
static bool unpack(struct decoded_file *decoded, struct decoded_function *function)
{
	if (function->steps.items)
		return true;

	size_t count = function->steps.count;
	struct step *steps = bump_take(&decoded->step_memory, count * sizeof(*steps));

	if (!steps || !vec_push(&decoded->unpacked, function))
		return false;
	for (size_t i = 0, offset = 0; i < count; i++) {
		uint8_t packed = function->packed[i];

		steps[i] = make_step(offset, packed & 0xf, packed >> 4);
		offset += packed & 0xf;
	}
	function->steps.items = steps;
	return true;
}

void decoded_file_trim(struct decoded_file *decoded)
{
	if (decoded->unpacked.count < MOST_UNPACKED)
		return;
	vec_each(function, &decoded->unpacked)
		(*function)->steps.items = NULL;
	bump_free(&decoded->step_memory);
	decoded->unpacked.count = 0;
	if (++decoded->trims % TRIMS_PER_RELEASE == 0)
		object_release_pages(decoded->object);
}

static bool range_around(const struct decoded_file *decoded, uint64_t link_address,
			 struct code_range *out)
{
	if (object_code_range(decoded->object, link_address, out))
		return true;

	const struct code_range *unsized = code_ranges_find(&decoded->unsized.ranges, link_address);

	if (unsized)
		*out = *unsized;
	return unsized;
}

static bool has_range(const struct decoded_function *function, const struct code_range *range)
{
	return function->range.start == range->start && function->range.end == range->end;
}

/* Each pass over the sites asks for the functions in the same order, which spares a search. */
static struct decoded_function *note_asked(struct decoded_file *decoded,
					   struct decoded_function *function)
{
	if (decoded->last && function && decoded->last != function)
		decoded->last->next = function;
	return decoded->last = function;
}

/* The function with this range, if it has been decoded; and else the key that it is to have. */
static struct decoded_function *find_function(const struct decoded_file *decoded,
					      const struct code_range *range, uint64_t *key)
{
	struct decoded_function *function = decoded->last;

	*key = range->start;
	if (function && !has_range(function, range))
		function = function->next;
	if (!function || !has_range(function, range))
		function = map_get(&decoded->functions, *key);
	if (!function || function->range.end == range->end)
		return function;
	/* An unwind entry may cover only the beginning of what a symbol does, as in clone(). */
	*key = ~range->end;
	return map_get(&decoded->functions, *key);
}

static struct decoded_function *decode_function(struct decoded_file *decoded,
						const struct code_range *range)
{
	uint64_t key;
	struct decoded_function *function = find_function(decoded, range, &key);

	if (!function) {
		struct decoded_function draft = {.range = *range, .steps = decoded->spare_steps};
		struct decoding d = {.decoded = decoded, .function = &draft};

		draft.steps.count = decoded->inner_targets.count = 0;
		function = read_function(&d) ? keep_function(decoded, &draft) : NULL;
		decoded->spare_steps = draft.steps;
		if (!function || !map_put(&decoded->functions, key, function))
			return NULL;
	}
	return unpack(decoded, function) ? function : NULL;
}

/*
 * Hand-written code makes short branches between functions. A neighbour that seems to have one into
 * this function is decoded, to see whether the branch is real.
 */
static void read_neighbour(struct decoded_file *decoded, const struct decoded_function *function,
			   uint64_t from)
{
	uint64_t end = from + patch_sizes()->hop_reach;
	const uint8_t *code = NULL;
	size_t size = 0;

	for (uint64_t at = from; at != end; at++) {
		struct code_range range;
		uint64_t target;

		if (size > 1)
			code++, size--;
		else
			code = object_bytes(decoded->object, at, &size);
		if (!code || !code_short_branch(code, size, at, &target) ||
		    target - function->range.start >=
			    function->range.end + MOST_PADDING - function->range.start)
			continue;

		const struct decoded_function *other =
			range_around(decoded, at, &range) ? decode_function(decoded, &range) : NULL;

		if (!other || decoded_step_at(other, at) == other->steps.count)
			branch_targets_add(&decoded->branch_targets, target);
	}
}

const struct decoded_function *decoded_function_at(struct decoded_file *decoded,
						   uint64_t link_address, const char **reason)
{
	struct code_range range;

	*reason = "no symbol or unwind entry gives the bounds of its function";
	if (!range_around(decoded, link_address, &range))
		return NULL;
	if (!decoded->searched)
		decoded->search_failed =
			branch_targets_find(&decoded->branch_targets, decoded->object, NULL) < 0;
	decoded->searched = true;
	*reason = "the file's branch and exception tables cannot be read";

	struct decoded_function *function =
		decoded->search_failed ? NULL : decode_function(decoded, &range);

	if (function && !function->neighbours_read) {
		read_neighbour(decoded, function, range.start - patch_sizes()->hop_reach);
		read_neighbour(decoded, function, range.end);
		function->neighbours_read = true;
	}
	return note_asked(decoded, function);
}

void decoded_file_prepare(struct decoded_file *decoded, uint64_t link_address)
{
	struct code_range range;
	const char *reason;
	uint64_t key;
	struct decoded_function *function = range_around(decoded, link_address, &range)
						    ? find_function(decoded, &range, &key)
						    : NULL;

	if (function && function->neighbours_read)
		note_asked(decoded, function);
	else
		decoded_function_at(decoded, link_address, &reason);
}

const struct decoded_function *decoded_function_of_site(struct decoded_file *decoded,
							uint64_t link_address, const char **reason)
{
	const struct decoded_function *function =
		decoded_function_at(decoded, link_address, reason);

	if (function || decoded->unsized.searched)
		return function;
	unsized_functions_find(&decoded->unsized, decoded->object, decoded->decoder);
	return decoded_function_at(decoded, link_address, reason);
}

size_t decoded_step_at(const struct decoded_function *function, uint64_t link_address)
{
	uint64_t offset = link_address - function->range.start;
	size_t low = 0, high = function->steps.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct step *step = &function->steps.items[middle];

		if (offset < step->offset)
			high = middle;
		else if (offset - step->offset >= step->length)
			low = middle + 1;
		else
			return middle;
	}
	return function->steps.count;
}

void decoded_file_free(struct decoded_file *decoded)
{
	bump_free(&decoded->function_memory);
	bump_free(&decoded->step_memory);
	vec_free(&decoded->spare_steps);
	vec_free(&decoded->inner_targets);
	map_free(&decoded->functions);
	vec_free(&decoded->unpacked);
	branch_targets_free(&decoded->branch_targets);
	vec_free(&decoded->unsized.ranges);
	go_stack_free(&decoded->go_stack);
	data_reads_free(&decoded->reads);
	vec_free(&decoded->calls.all);
}
