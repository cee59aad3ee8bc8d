#include "monitor/ring/regions.h"

/* Two processes can pass a turn through shared memory as fast as two threads. */
static bool needs_fence(const struct regions *regions)
{
	return regions->writers > 1 || regions->has_kernel_beside;
}

static void show_order(const struct regions *regions, const struct region *region)
{
	store_shared(&region->header->orders_clock, needs_fence(regions));
	store_shared(&region->ledger->unsent_since, regions->unsent_since);
}

static void show_order_in_all(const struct regions *regions)
{
	vec_each(region, &regions->all)
		show_order(regions, *region);
}

bool regions_add(struct regions *regions, struct region *region)
{
	region->header->reader = regions->reader;
	show_order(regions, region);
	return vec_push(&regions->all, region);
}

void regions_remove(struct regions *regions, const struct region *region)
{
	vec_remove_value(&regions->all, region);
}

void regions_add_writer(struct regions *regions)
{
	if (++regions->writers == 2)
		show_order_in_all(regions);
}

void regions_remove_writer(struct regions *regions)
{
	if (--regions->writers == 1)
		show_order_in_all(regions);
}

void regions_note_kernel_beside(struct regions *regions)
{
	regions->has_kernel_beside = true;
	show_order_in_all(regions);
}

void regions_set_unsent_since(struct regions *regions, uint64_t ticks)
{
	regions->unsent_since = ticks;
	show_order_in_all(regions);
}

void regions_show_reader(const struct regions *regions, pid_t tid)
{
	vec_each(region, &regions->all)
		store_shared(&(*region)->header->reader, tid);
}
