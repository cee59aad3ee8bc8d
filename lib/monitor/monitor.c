#include "monitor/monitor.h"

static const struct state_row rows[] = {
	[MONITOR_SETUP] = {"setup", STATE_BIT(MONITOR_TRACING) | STATE_BIT(MONITOR_STOPPING)},
	[MONITOR_TRACING] = {"tracing", STATE_BIT(MONITOR_STOPPING)},
	[MONITOR_STOPPING] = {"stopping", STATE_BIT(MONITOR_EXITING)},
	[MONITOR_EXITING] = {"exiting", 0},
};

void monitor_set_state(struct monitor *monitor, enum monitor_state state)
{
	state_table_check(&(struct state_table){"monitor", rows}, monitor->pid, monitor->state,
			  state, &monitor->log, &monitor->failure);
	monitor->state = state;
}

void monitor_wake_at(struct monitor *monitor, uint64_t monotonic_time)
{
	if (!monitor->next_wake || monotonic_time < monitor->next_wake)
		monitor->next_wake = monotonic_time;
}

/* A channel that has failed sends nothing more, so the host hears no reply that might be untrue. */
void monitor_out_of_memory(struct monitor *monitor)
{
	monitor->host.channel.failure = -ENOMEM;
}

bool monitor_has_failed(const struct monitor *monitor)
{
	return monitor->host.channel.failure || monitor->failure.code ||
	       monitor->reports.out_of_memory;
}
