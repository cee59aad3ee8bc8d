#include "monitor/process/process.h"

#include "proc/status.h"

#define TO(state) STATE_BIT(PROCESS_##state)

static const struct state_row rows[] = {
	[PROCESS_TRACED] = {"traced", TO(LAUNCHING)},
	[PROCESS_LAUNCHING] = {"launching", TO(TRACED) | TO(WAITING) | TO(ABORTED)},
	[PROCESS_ABORTED] = {"aborted", TO(WAITING)}, /* its exec has beaten our SIGKILL */
	[PROCESS_WAITING] = {"waiting", TO(TRACED) | TO(LOADING)},
	[PROCESS_LOADING] = {"loading", TO(TRACED) | TO(WAITING)},
};

void process_set_state(struct monitor *monitor, struct process *process, enum process_state state)
{
	state_table_check(&(struct state_table){"process", rows}, process->pid, process->state,
			  state, &monitor->log, &monitor->failure);
	process->state = state;
}

bool process_has_other_ids(struct process *process)
{
	struct status status;

	if (!process->own_pid && status_read(process->pid, &status, NULL) == 0)
		process->own_pid = status.own_pid;
	return process->own_pid != process->pid;
}
