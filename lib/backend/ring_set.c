#include "backend/ring_set.h"

#include "shm/ring_pool.h"

int ring_set_map(struct ring_set *set, const struct region_info *info, int fd, struct error *err)
{
	set->id = info->id;
	set->pid = info->pid;
	if (fd < 0)
		return fail(err, EMFILE, "the tracing program is out of descriptors");
	return region_map(&set->reader.region, fd, &info->geometry, err);
}

bool ring_set_make_own(struct ring_set *set)
{
	struct geometry geometry = {OWN_RING_SIZE, OWN_RING_SIZE, UINT64_MAX};
	struct region *region = &set->reader.region;
	struct batch batch;
	struct pool pool;

	if (region_map(region, -1, &geometry, NULL) < 0)
		return false;
	pool_init(&pool, region, -1);
	if (pool_reserve_rings(&pool, OWN_RING_SIZE, 1, &batch)) {
		pool_add(&pool, &batch, 0);
		set->own_ring = pool_view(&pool, pool_open(&pool, OWN_RING_SIZE, false, 0, 0, 0));
		region->ledger->room = OWN_RING_SIZE;
	}
	pool_free(&pool);
	set->id = UINT64_MAX;
	set->reader.is_shared = true;
	return set->own_ring.size;
}

void ring_set_free(struct ring_set *set)
{
	region_reader_free(&set->reader);
	free(set);
}
