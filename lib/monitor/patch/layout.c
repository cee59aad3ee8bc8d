#include "monitor/patch/layout.h"

/* A jump may reach past its instructions, into padding. */
static uint64_t end_of_use(const struct patch *patch)
{
	size_t count = patch_poke_count(patch);

	return count ? MAX(patch->end, patch->start + patch->pokes[count - 1].size) : patch->end;
}

static bool is_free(void *context, struct code_range bytes)
{
	const struct patch_builder *builder = context;
	const struct armed *armed = &builder->space->armed;
	uint64_t start = builder->module->load_bias + bytes.start,
		 end = builder->module->load_bias + bytes.end;
	size_t position;

	for (uint64_t at = start - patch_sizes()->jump + 1; at < end; at++)
		if (map_get_index(&armed->hop_index, at, &position))
			return false;
	for (uint64_t at = end; at-- > start - RELOCATED_MAX_ORIGINAL;)
		if (map_get_index(&armed->patch_index, at, &position))
			return end_of_use(&armed->patches.items[position]) <= start;
	return true;
}

static bool moved_by(void *context, uint64_t link_address, struct code_range *out)
{
	const struct patch_builder *builder = context;
	uint64_t load_bias = builder->module->load_bias;
	const struct patch *patch = armed_patch(&builder->space->armed, load_bias + link_address);

	if (!patch || !patch->is_jump)
		return false;
	*out = (struct code_range){patch->start - load_bias, patch->end - load_bias};
	return true;
}

struct patch_layout layout_of(struct patch_builder *builder)
{
	return (struct patch_layout){is_free, moved_by, builder};
}
