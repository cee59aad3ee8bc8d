#include "monitor/ring/ordering.h"

#include "monitor/process/address_space.h"

/* Two processes can pass a turn through shared memory as fast as two threads. */
static bool needs_fence(const struct ordering *ordering)
{
	return ordering->writers > 1 || ordering->has_kernel_beside;
}

void ordering_describe(const struct monitor *monitor, struct rings *rings)
{
	store_shared(&rings->region.header->orders_clock, needs_fence(&monitor->ordering));
	store_shared(&rings->region.ledger->unsent_since, monitor->ordering.unsent_since);
}

static void describe_to_all(const struct monitor *monitor)
{
	vec_each(space, &monitor->spaces)
		if (rings_exist(&(*space)->rings))
			ordering_describe(monitor, &(*space)->rings);
}

void ordering_add_writer(struct monitor *monitor)
{
	if (++monitor->ordering.writers == 2)
		describe_to_all(monitor);
}

void ordering_remove_writer(struct monitor *monitor)
{
	if (--monitor->ordering.writers == 1)
		describe_to_all(monitor);
}

void ordering_note_kernel(struct monitor *monitor)
{
	monitor->ordering.has_kernel_beside = true;
	describe_to_all(monitor);
}

void ordering_send_now(struct monitor *monitor)
{
	channel_flush(&monitor->channel);
	if (!channel_has_output(&monitor->channel) || monitor->ordering.unsent_since)
		return;
	monitor->ordering.unsent_since = monitor_ticks(monitor);
	describe_to_all(monitor);
}

void ordering_note_flush(struct monitor *monitor)
{
	if (channel_has_output(&monitor->channel) || !monitor->ordering.unsent_since)
		return;
	monitor->ordering.unsent_since = 0;
	describe_to_all(monitor);
}
