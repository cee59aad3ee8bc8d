#include "monitor/patch/armed.h"

const struct patch_point *armed_point(const struct armed *armed, uint64_t runtime_address)
{
	size_t position;

	if (!map_get_index(&armed->point_index, runtime_address, &position))
		return NULL;
	return &armed->points.items[position];
}

const struct patch *armed_patch(const struct armed *armed, uint64_t runtime_address)
{
	size_t position;

	for (uint64_t back = 0; back < RELOCATED_MAX_ORIGINAL; back++) {
		if (map_get_index(&armed->patch_index, runtime_address - back, &position)) {
			const struct patch *patch = &armed->patches.items[position];

			return runtime_address < patch->end ? patch : NULL;
		}
	}
	return NULL;
}

bool armed_has_site(const struct armed *armed, uint64_t runtime_address, uint32_t site_id)
{
	const struct patch_point *point = armed_point(armed, runtime_address);

	for (uint32_t i = 0; point && i < point->site_count; i++)
		if (armed_sites_of(armed, point)[i]->id == site_id)
			return true;
	return false;
}

static bool index_patch(struct armed *armed, size_t position)
{
	const struct patch *patch = &armed->patches.items[position];

	armed->has_breakpoints |= !patch->is_jump;
	return map_put_index(&armed->patch_index, patch->start, position) &&
	       (!patch->hop || map_put_index(&armed->hop_index, patch->hop, position));
}

static bool index_point(struct armed *armed, size_t position)
{
	return map_put_index(&armed->point_index, armed->points.items[position].address, position);
}

bool armed_index_from(struct armed *armed, size_t first_patch, size_t first_point)
{
	bool ok = true;

	for (size_t i = first_point; ok && i < armed->points.count; i++)
		ok = index_point(armed, i);
	for (size_t i = first_patch; ok && i < armed->patches.count; i++)
		ok = index_patch(armed, i);
	return ok;
}

bool armed_index(struct armed *armed)
{
	map_free(&armed->point_index);
	map_free(&armed->patch_index);
	map_free(&armed->hop_index);
	return armed_index_from(armed, 0, 0);
}

bool armed_remove_at(struct armed *armed, uint64_t runtime_address)
{
	size_t position;

	if (map_get_index(&armed->patch_index, runtime_address, &position)) {
		map_remove(&armed->patch_index, runtime_address);
		map_remove(&armed->hop_index, armed->patches.items[position].hop);
		vec_remove_unordered(&armed->patches, position);
		if (position < armed->patches.count && !index_patch(armed, position))
			return false;
	}
	if (!map_get_index(&armed->point_index, runtime_address, &position))
		return true;
	map_remove(&armed->point_index, runtime_address);
	vec_remove_unordered(&armed->points, position);
	return position == armed->points.count || index_point(armed, position);
}

bool armed_copy(struct armed *to, const struct armed *from)
{
	to->seal = from->seal;
	to->has_stale_code = from->has_stale_code;
	return vec_copy(&to->patches, &from->patches) && vec_copy(&to->points, &from->points) &&
	       vec_copy(&to->sites, &from->sites) &&
	       vec_copy(&to->trampolines, &from->trampolines) && vec_copy(&to->ties, &from->ties) &&
	       vec_copy(&to->resume_points, &from->resume_points) &&
	       vec_copy(&to->semaphores, &from->semaphores) && armed_index(to) &&
	       return_addresses_copy(&to->returns, &from->returns);
}

void armed_free(struct armed *armed)
{
	vec_free(&armed->patches);
	vec_free(&armed->points);
	vec_free(&armed->sites);
	vec_free(&armed->trampolines);
	vec_free(&armed->ties);
	vec_free(&armed->resume_points);
	vec_free(&armed->semaphores);
	map_free(&armed->point_index);
	map_free(&armed->patch_index);
	map_free(&armed->hop_index);
	return_addresses_free(&armed->returns);
	*armed = (struct armed){0};
}
