#include "monitor/process/run_to_loader_done.h"

#include <sys/syscall.h>

#include "monitor/process/loader.h"
#include "monitor/process/modules.h"
#include "monitor/ptrace/stop_world.h"

static struct process *process_of(const struct address_space *space)
{
	return space->threads.items[0]->process;
}

void run_to_loader_done(struct monitor *monitor)
{
	vec_each(each, &monitor->spaces) {
		struct address_space *space = *each;
		struct process *process = process_of(space);
		struct error err;

		if (!process->never_started || !space->at_exec || space->foreign)
			continue;
		if (modules_scan(space, true, &err) < 0) {
			if (err.code != ESRCH)
				monitor_warn_of(monitor, process->pid, &err,
						"its libraries are armed late");
			continue;
		}
		loader_find(space, true);
		if (space->loader.starting) {
			process->never_started = false;
			process->modules_at_exec = space->modules.count;
		}
	}
}

bool run_to_loader_is_busy(const struct monitor *monitor)
{
	vec_each(space, &monitor->spaces)
		if (process_of(*space)->modules_at_exec)
			return true;
	return false;
}

/* By the rebuild, probes that are added meanwhile reach the files that were seen without them. */
void run_to_loader_on_done(struct thread *thread)
{
	if (!thread->process->modules_at_exec)
		return;
	thread->process->modules_at_exec = 0;
	thread->process->never_started = true;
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
	vec_each(space, &monitor->spaces) {
		struct process *process = process_of(*space);

		if (process->modules_at_exec)
			stop_world(*space, WORK_REBUILD);
		process->modules_at_exec = 0;
		process->never_started = false;
	}
}
