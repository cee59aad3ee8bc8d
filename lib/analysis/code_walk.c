/* Reading a file's instructions. */
#include "analysis/routine.h"
#include "elf/thunks.h"

bool routines_decode(const struct routines *routines, uint64_t link_address,
		     struct instruction *out)
{
	size_t size;
	const uint8_t *code = object_bytes(routines->object, link_address, &size);

	return code && decode(routines->decoder, code, size, link_address, out);
}

struct thunk routines_thunk_at(const struct routines *routines, uint64_t link_address)
{
	return object_thunk_at(routines->object, routines->decoder, link_address);
}

uint64_t routines_past_go_repeats(const struct routines *routines, uint64_t link_address)
{
	struct instruction instruction;

	while (routines_decode(routines, link_address, &instruction) &&
	       flow_is_repeated_by_go(&instruction))
		link_address += instruction.length;
	return link_address;
}

bool code_walk_start(struct code_walk *walk, const struct routines *routines,
		     struct code_range range)
{
	size_t size;
	const uint8_t *code = object_bytes(routines->object, range.start, &size);

	*walk = (struct code_walk){.routines = routines, .range = range};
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

bool code_walk_next(struct code_walk *walk, struct instruction *out)
{
	if (walk->may_meet_data)
		skip_data(walk);
	if (walk->offset >= walk->range.end - walk->range.start)
		return false;
	walk->failed = !routines_decode(walk->routines, walk->range.start + walk->offset, out);
	if (walk->failed)
		return false;
	walk->offset += out->length;
	if (out->address == walk->range.start)
		walk->offset = MAX(walk->offset,
				   object_after_header(walk->routines->object, out->address) -
					   out->address);
	if (out->kind != INSTRUCTION_NOP)
		walk->may_meet_data =
			out->kind != INSTRUCTION_PLAIN && out->kind != INSTRUCTION_BRANCH;
	return true;
}
