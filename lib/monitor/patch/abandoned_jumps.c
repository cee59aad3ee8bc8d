#include "monitor/patch/abandoned_jumps.h"

#include "monitor/patch/position.h"

struct abandoned_jump {
	uint64_t start;
	uint64_t hop; /* where the jump is, or 0 if it is at the start */
	uint8_t stage;
};

static uint64_t target_at(const struct address_space *space, uint64_t address)
{
	uint8_t code[PATCH_MAX] = {0};

	return address_space_read(space, address, code, patch_sizes()->jump)
		       ? patch_target(code, address)
		       : 0;
}

/* Returns false if the program's code does not lead to this block. */
static bool find_jump(const struct address_space *space, struct block_origin block,
		      struct abandoned_jump *out)
{
	uint64_t target = target_at(space, block.start);

	*out = (struct abandoned_jump){block.start, target == block.relocated ? 0 : target,
				       MIN(block.stage, PATCH_STAGES - 1)};
	if (!target || !(target == block.relocated || target_at(space, target) == block.relocated))
		return false;
	return !out->hop || (out->hop - out->start + patch_sizes()->hop_reach <=
			     2 * (uint64_t)patch_sizes()->hop_reach);
}

static void restore_from_file(const struct address_space *space, uint64_t address, size_t size)
{
	const struct module *module = address_space_module(space, address);
	size_t left = 0;
	const uint8_t *bytes =
		module && module->file
			? object_bytes(module->file->object, address - module->load_bias, &left)
			: NULL;

	if (bytes && left >= size)
		address_space_write(space, address, bytes, size);
}

/*
 * The jump that a hop leads to stays in its padding, where a thread may be about to run it. In a
 * later stage it may lie on the instructions of a support, so it has to go.
 */
static bool loses_hop(const struct abandoned_jump *jump)
{
	return jump->hop && jump->stage;
}

static void undo(const struct address_space *space, const struct abandoned_jump *jump)
{
	restore_from_file(space, jump->start, jump->hop ? patch_sizes()->hop : patch_sizes()->jump);
	if (loses_hop(jump))
		restore_from_file(space, jump->hop, patch_sizes()->jump);
}

void abandoned_jumps_undo(struct address_space *space, const struct arena *abandoned)
{
	AUTO_VEC VEC(struct abandoned_jump) jumps = {0};
	AUTO_MAP struct map starts = {0}; /* by hop */
	struct abandoned_jump jump;

	vec_each(chunk, &abandoned->chunks) {
		vec_each(offset, &chunk->blocks) {
			if (find_jump(space, chunk_block_origin(chunk, *offset), &jump) &&
			    (!vec_push(&jumps, jump) ||
			     (loses_hop(&jump) &&
			      !map_put(&starts, jump.hop, as_pointer(jump.start))))) {
				monitor_out_of_memory(space->monitor);
				return;
			}
		}
	}
	vec_each(thread, &space->threads)
		if (starts.count && thread_is_movable(*thread))
			position_redirect(*thread, &starts);
	for (int stage = PATCH_STAGES; stage-- > 0;)
		vec_each(each, &jumps)
			if (each->stage == stage)
				undo(space, each);
}
