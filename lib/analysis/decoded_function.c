#include "analysis/decoded_function.h"

#include "elf/eh_frame.h"
#include "elf/instructions.h"

#define MOST_PADDING 64

struct decoding {
	struct decoded_file *decoded;
	struct decoded_function *function;
	VEC(uint64_t) targets;
	uint32_t computed_registers;
	bool jumps_by_arithmetic;
	bool has_table;
};

static bool decode_at(const struct decoded_file *decoded, uint64_t link_address,
		      struct instruction *out)
{
	return decode_in_file(decoded->decoder, decoded->object, link_address, out);
}

static bool add_step(struct decoded_function *function, const struct instruction *instruction)
{
	struct step step = {(uint32_t)(instruction->address - function->range.start),
			    instruction->length, (uint8_t)instruction->kind, false};

	return vec_push(&function->steps, step);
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

	return thunk.kind == THUNK_INDIRECT_JUMP ? thunk.jump.jumps_via : -1;
}

static bool note_flow(struct decoding *d, const struct instruction *instruction)
{
	struct branch_targets *branch_targets = &d->decoded->branch_targets;
	uint64_t reference = instruction->reference;

	if (code_range_has(&d->function->range, reference) &&
	    reference != d->function->range.start) {
		d->function->takes_own_label = true;
		branch_targets_add_indirect(branch_targets, reference);
	}
	if (reference && !d->has_table)
		d->has_table =
			branch_targets_table_at(branch_targets, d->decoded->object, reference);
	if (instruction->writes >= 0) {
		d->computed_registers &= ~(1U << instruction->writes);
		d->computed_registers |= (uint32_t)instruction->computes << instruction->writes;
	}

	int via = jump_register(d->decoded, instruction);

	if (via >= 0 && d->computed_registers >> via & 1)
		d->jumps_by_arithmetic = true;
	if (!instruction->target)
		return true;
	branch_targets_add(branch_targets, instruction->target);
	return vec_push(&d->targets, instruction->target);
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
		if (!add_step(function, &instruction))
			return false;
	}
	return true;
}

static bool read_function(struct decoding *d)
{
	struct decoded_function *function = d->function;
	struct instruction instruction;
	uint64_t header_end = object_after_header(d->decoded->object, function->range.start);

	for (uint64_t at = function->range.start; at < function->range.end;
	     at += instruction.length) {
		if (at > function->range.start && at < header_end) {
			instruction = (struct instruction){.address = at,
							   .length = (uint8_t)(header_end - at),
							   .kind = INSTRUCTION_FIXED,
							   .jumps_via = -1,
							   .writes = -1};
		} else if (!decode_at(d->decoded, at, &instruction) ||
			   instruction.length > function->range.end - at) {
			function->unsure = "its function has bytes that cannot be decoded";
			return true;
		}
		if (!add_step(function, &instruction) || !note_flow(d, &instruction))
			return false;
	}
	/*
	 * A computed jump can lead anywhere, unless it adds a table's entry to the table's address.
	 */
	if (d->jumps_by_arithmetic && (function->takes_own_label || !d->has_table))
		function->unsure = "its function jumps to addresses that it computes";
	vec_each(target, &d->targets) {
		size_t index = decoded_step_at(function, *target);

		if (index < function->steps.count &&
		    function->range.start + function->steps.items[index].offset != *target)
			function->steps.items[index].entered_inside = true;
	}
	return read_padding(d->decoded, function);
}

static void function_free(struct decoded_function *function)
{
	if (function)
		vec_free(&function->steps);
	free(function);
}

static struct decoded_function *decode_function(struct decoded_file *decoded,
						const struct code_range *range)
{
	struct decoding d = {.decoded = decoded,
			     .function = map_get(&decoded->functions, range->start)};

	if (d.function)
		return d.function;
	d.function = calloc(1, sizeof(*d.function));
	if (!d.function)
		return NULL;
	d.function->range = *range;
	if (!read_function(&d) || !map_put(&decoded->functions, range->start, d.function))
		function_free(take_pointer(d.function));
	vec_free(&d.targets);
	return d.function;
}

/*
 * Hand-written code makes short branches between functions. A neighbour that seems to have one into
 * this function is decoded, to see whether the branch is real.
 */
static void read_neighbour(struct decoded_file *decoded, const struct decoded_function *function,
			   uint64_t from)
{
	for (uint64_t at = from; at != from + patch_sizes()->hop_reach; at++) {
		struct code_range range;
		uint64_t target;
		size_t size;
		const uint8_t *code = object_bytes(decoded->object, at, &size);

		if (!code || !code_short_branch(code, size, at, &target) ||
		    target - function->range.start >=
			    function->range.end + MOST_PADDING - function->range.start)
			continue;

		const struct decoded_function *other =
			object_code_range(decoded->object, at, &range)
				? decode_function(decoded, &range)
				: NULL;

		if (!other || decoded_step_at(other, at) == other->steps.count)
			branch_targets_add(&decoded->branch_targets, target);
	}
}

const struct decoded_function *decoded_function_at(struct decoded_file *decoded,
						   uint64_t link_address, const char **reason)
{
	struct code_range range;

	*reason = "no symbol or unwind entry gives the bounds of its function";
	if (!object_code_range(decoded->object, link_address, &range))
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
	return function;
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
	struct decoded_function *function;

	map_each(function, &decoded->functions)
		function_free(function);
	map_free(&decoded->functions);
	branch_targets_free(&decoded->branch_targets);
	go_stack_free(&decoded->go_stack);
	data_reads_free(&decoded->reads);
	vec_free(&decoded->calls.all);
}
