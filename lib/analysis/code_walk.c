#include "analysis/code_walk.h"

#include "analysis/binary_function.h"
#include "arch/skim.h"
#include "elf/instructions.h"
#include "elf/object.h"

#define MOST_SKIMMED 64

bool functions_decode(const struct binary_functions *functions, uint64_t link_address,
		      struct instruction *out)
{
	size_t size;
	const uint8_t *code = object_bytes(functions->object, link_address, &size);

	return code && decode(functions->decoder, code, size, link_address, out);
}

struct thunk functions_thunk_at(const struct binary_functions *functions, uint64_t link_address)
{
	return object_thunk_at(functions->object, functions->decoder, link_address);
}

uint64_t functions_past_go_repeats(const struct binary_functions *functions, uint64_t link_address)
{
	struct instruction instruction;

	while (functions_decode(functions, link_address, &instruction) &&
	       flow_is_repeated_by_go(&instruction))
		link_address += instruction.length;
	return link_address;
}

bool code_walk_start(struct code_walk *walk, const struct binary_functions *functions,
		     struct code_range range)
{
	size_t size;
	const uint8_t *code = object_bytes(functions->object, range.start, &size);

	*walk = (struct code_walk){.functions = functions, .range = range};
	return code_data_find(code, MIN(size, range.end - range.start), &walk->data);
}

void code_walk_end(struct code_walk *walk)
{
	free(walk->data.words);
}

static void skip_data(struct code_walk *walk)
{
	for (size_t size = 1; size && walk->offset < walk->data.size; walk->offset += size)
		size = code_data_at(&walk->data, walk->offset);
}

void code_walk_skip(struct code_walk *walk, struct code_range own)
{
	struct skimmed run[MOST_SKIMMED];
	uint64_t at = walk->range.start + walk->offset;
	size_t size, count = ARRAY_SIZE(run);
	const uint8_t *code = object_bytes(walk->functions->object, at, &size);

	/* The first instruction may be a header. */
	if (!code || !walk->offset)
		return;
	for (size_t done = 0; count == ARRAY_SIZE(run) && at < walk->range.end;) {
		count = code_skim(code + done, size - done, at, own, run, ARRAY_SIZE(run));
		for (size_t i = 0; i + 1 < count; i++) {
			if (at + run[i].length >= walk->range.end)
				return;
			at += run[i].length;
			done += run[i].length;
			walk->offset += run[i].length;
		}
	}
}

bool code_walk_next(struct code_walk *walk, struct instruction *out)
{
	if (walk->may_meet_data)
		skip_data(walk);
	if (walk->offset >= walk->range.end - walk->range.start)
		return false;
	walk->failed = !functions_decode(walk->functions, walk->range.start + walk->offset, out);
	if (walk->failed)
		return false;
	walk->offset += out->length;
	if (out->address == walk->range.start)
		walk->offset = MAX(walk->offset,
				   object_after_header(walk->functions->object, out->address) -
					   out->address);
	if (out->kind != INSTRUCTION_NOP)
		walk->may_meet_data =
			out->kind != INSTRUCTION_PLAIN && out->kind != INSTRUCTION_BRANCH;
	return true;
}
