#include "monitor/patch/armed.h"

#include "base/ranges.h"
#include "base/shared.h"

#define MOST_LATE_TRAMPOLINES 1000

/* It was decoded once before. The room after it lets the decoder take its quick way. */
struct instruction patch_first_instruction(const struct patch *patch, struct decoder *decoder)
{
	uint8_t code[2 * INSTRUCTION_MAX] = {0};
	struct instruction first = {0};

	memcpy(code, patch->first.bytes, patch->first.length);
	decode(decoder, code, sizeof(code), patch->start, &first);
	return first;
}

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

static const struct trampoline *find_trampoline(const struct armed *armed, size_t first, size_t end,
						uint64_t runtime_address)
{
	const struct trampoline *all = armed->trampolines.items;
	size_t before = first < end ? ranges_items_up_to(all + first, end - first, sizeof(*all),
							 runtime_address)
				    : 0;
	const struct trampoline *last = before ? &all[first + before - 1] : NULL;

	return last && runtime_address - last->address < last->map.size ? last : NULL;
}

const struct trampoline *armed_trampoline(const struct armed *armed, uint64_t runtime_address)
{
	size_t early = armed->early_trampolines;

	return find_trampoline(armed, 0, early, runtime_address)
		       ?: find_trampoline(armed, early, armed->trampolines.count, runtime_address);
}

void armed_sort_trampolines(struct armed *armed)
{
	size_t early = armed->early_trampolines, late = armed->trampolines.count - early;

	if (late > MOST_LATE_TRAMPOLINES) {
		ranges_sort_in(&armed->trampolines, early);
		armed->early_trampolines += late;
	} else if (late) {
		ranges_sort_items(armed->trampolines.items + early, late,
				  sizeof(struct trampoline));
	}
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

	for (size_t i = first_point; ok && i < armed->points.count; i++) {
		map_prefetch(&armed->point_index, vec_ahead(&armed->points, i)->address);
		ok = index_point(armed, i);
	}
	for (size_t i = first_patch; ok && i < armed->patches.count; i++) {
		map_prefetch(&armed->patch_index, vec_ahead(&armed->patches, i)->start);
		ok = index_patch(armed, i);
	}
	return ok;
}

bool armed_reserve(struct armed *armed, size_t points)
{
	return vec_reserve(&armed->patches, points) && vec_reserve(&armed->points, points) &&
	       map_reserve(&armed->patch_index, points) && map_reserve(&armed->point_index, points);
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

/* ---- Sharing ---- */

static void take_arrays(struct armed *to, const struct armed *from)
{
	to->patches = from->patches;
	to->points = from->points;
	to->sites = from->sites;
	to->trampolines = from->trampolines;
	to->ties = from->ties;
	to->point_index = from->point_index;
	to->patch_index = from->patch_index;
	to->hop_index = from->hop_index;
}

static void free_arrays(struct armed *armed)
{
	vec_free(&armed->patches);
	vec_free(&armed->points);
	vec_free(&armed->sites);
	vec_free(&armed->trampolines);
	vec_free(&armed->ties);
	map_free(&armed->point_index);
	map_free(&armed->patch_index);
	map_free(&armed->hop_index);
}

bool armed_share(struct armed *to, struct armed *from)
{
	if (!shared_begin(&from->owners))
		return false;
	take_arrays(to, from);
	to->owners = shared_hold(from->owners);
	to->early_trampolines = from->early_trampolines;
	to->seal = from->seal;
	to->has_breakpoints = from->has_breakpoints;
	to->has_stale_code = from->has_stale_code;
	return vec_copy(&to->resume_points, &from->resume_points) &&
	       vec_copy(&to->semaphores, &from->semaphores) &&
	       return_addresses_copy(&to->returns, &from->returns);
}

bool armed_own(struct armed *armed)
{
	struct armed copy = {0};

	if (!shared_is_with_others(armed->owners))
		return true;
	if (!vec_copy(&copy.patches, &armed->patches) || !vec_copy(&copy.points, &armed->points) ||
	    !vec_copy(&copy.sites, &armed->sites) ||
	    !vec_copy(&copy.trampolines, &armed->trampolines) ||
	    !vec_copy(&copy.ties, &armed->ties) ||
	    !map_copy(&copy.point_index, &armed->point_index) ||
	    !map_copy(&copy.patch_index, &armed->patch_index) ||
	    !map_copy(&copy.hop_index, &armed->hop_index)) {
		free_arrays(&copy);
		return false;
	}
	shared_leave(&armed->owners);
	take_arrays(armed, &copy);
	return true;
}

void armed_free(struct armed *armed)
{
	if (shared_leave(&armed->owners))
		free_arrays(armed);
	vec_free(&armed->resume_points);
	vec_free(&armed->semaphores);
	return_addresses_free(&armed->returns);
	*armed = (struct armed){0};
}
