#include "monitor/process/run_to_loader_done.h"

#include <sys/syscall.h>

#include "monitor/process/loader.h"
#include "monitor/process/modules.h"
#include "monitor/ptrace/stop_world.h"

void run_to_loader_done(struct monitor *monitor)
{
	vec_each(each, &monitor->tracees.spaces) {
		struct address_space *space = *each;
		struct process *process = address_space_process(space);
		struct error err;

		if (process->state != PROCESS_WAITING || !space->program.at_exec ||
		    space->program.foreign)
			continue;
		if (modules_scan(space, true, &err) < 0) {
			if (err.code != ESRCH)
				host_warn_of(&monitor->host, process->pid, &err,
					     "its libraries are armed late");
			continue;
		}
		loader_find(space, true);
		if (space->loader.starting) {
			process_set_state(monitor, process, PROCESS_LOADING);
			process->modules_at_exec = space->modules.count;
		}
	}
}

bool run_to_loader_is_busy(const struct monitor *monitor)
{
	vec_each(space, &monitor->tracees.spaces)
		if (address_space_process(*space)->state == PROCESS_LOADING)
			return true;
	return false;
}

/* The rebuild brings probes that are added meanwhile to the files that were seen without them. */
void run_to_loader_on_done(struct thread *thread)
{
	if (thread->process->state != PROCESS_LOADING)
		return;
	process_set_state(thread->monitor, thread->process, PROCESS_WAITING);
	stop_world(thread->space, WORK_REBUILD);
}

/* glibc sets up the first thread after it has mapped the libraries, and before it runs IFUNCs. */
void run_to_loader_on_system_call(struct thread *thread, const struct system_call *call)
{
	if (call->number == SYS_set_tid_address &&
	    thread->space->modules.count > thread->process->modules_at_exec)
		run_to_loader_on_done(thread);
}

void run_to_loader_cancel(struct monitor *monitor)
{
	vec_each(space, &monitor->tracees.spaces) {
		struct process *process = address_space_process(*space);

		if (process->state == PROCESS_LOADING)
			stop_world(*space, WORK_REBUILD);
		if (process->state == PROCESS_LOADING || process->state == PROCESS_WAITING)
			process_set_state(monitor, process, PROCESS_TRACED);
	}
}
