#include "monitor/patch/abandoned_jumps.h"

#include "monitor/patch/position.h"

struct abandoned_jump {
	uint64_t start;
	size_t size;
	uint8_t stage;
};

static uint64_t target_at(const struct address_space *space, uint64_t address)
{
	uint8_t code[PATCH_MAX] = {0};

	return address_space_read(space, address, code, patch_sizes()->jump)
		       ? patch_target(code, address)
		       : 0;
}

/*
 * How many bytes at the block's origin are to be restored, or 0 if they do not lead to it. That
 * takes in the jump that a support holds for another's hop, even if that hop has gone already. One
 * in padding stays, since a thread may be about to run it.
 */
static size_t size_to_restore(const struct address_space *space, const struct arena *abandoned,
			      struct block_origin block, uint64_t *hop)
{
	const struct patch_sizes *sizes = patch_sizes();
	uint64_t target = target_at(space, block.start);

	*hop = target == block.relocated ? 0 : target;
	if (*hop)
		return target_at(space, *hop) == block.relocated ? sizes->hop : 0;
	if (!target)
		return 0;
	return block.length >= 2 * sizes->jump &&
			       arena_chunk(abandoned, target_at(space, block.start + sizes->jump))
		       ? 2 * (size_t)sizes->jump
		       : sizes->jump;
}

void abandoned_jumps_restore(const struct address_space *space, uint64_t address, size_t size)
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

void abandoned_jumps_undo(struct address_space *space, const struct arena *abandoned)
{
	AUTO_VEC VEC(struct abandoned_jump) jumps = {0};
	AUTO_MAP struct map starts = {0}; /* by hop, where a support may hold that */
	uint64_t hop;

	vec_each(chunk, &abandoned->chunks) {
		vec_each(offset, &chunk->blocks) {
			struct block_origin block = chunk_block_origin(chunk, *offset);
			struct abandoned_jump jump = {
				block.start, size_to_restore(space, abandoned, block, &hop),
				MIN(block.stage, PATCH_STAGES - 1)};

			if (jump.size && (!vec_push(&jumps, jump) ||
					  (hop && jump.stage &&
					   !map_put(&starts, hop, as_pointer(jump.start))))) {
				monitor_out_of_memory(space->monitor);
				return;
			}
		}
	}
	vec_each(thread, &space->threads)
		if (starts.count && thread_is_movable(*thread))
			position_redirect(*thread, &starts);
	for (int stage = PATCH_STAGES; stage-- > 0;)
		vec_each(jump, &jumps)
			if (jump->stage == stage)
				abandoned_jumps_restore(space, jump->start, jump->size);
}
