#include "monitor/escort.h"

#include <sys/syscall.h>

#include "monitor/hold.h"
#include "monitor/loader.h"
#include "monitor/modules.h"

static struct process *process_of(const struct address_space *space)
{
	return space->threads.items[0]->process;
}

void escort_begin(struct monitor *monitor)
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
			process->escorted_from = space->modules.count;
		}
	}
}

bool escort_is_busy(const struct monitor *monitor)
{
	vec_each(space, &monitor->spaces)
		if (process_of(*space)->escorted_from)
			return true;
	return false;
}

/* By the rebuild, probes that are added meanwhile reach the files that were seen without them. */
void escort_on_loaded(struct thread *thread)
{
	if (!thread->process->escorted_from)
		return;
	thread->process->escorted_from = 0;
	thread->process->never_started = true;
	hold(thread->space, WORK_REBUILD);
}

/* glibc sets up the first thread after it has mapped the libraries, and before it runs IFUNCs. */
void escort_on_system_call(struct thread *thread, const struct system_call *call)
{
	if (call->number == SYS_set_tid_address &&
	    thread->space->modules.count > thread->process->escorted_from)
		escort_on_loaded(thread);
}

void escort_end(struct monitor *monitor)
{
	vec_each(space, &monitor->spaces) {
		struct process *process = process_of(*space);

		if (process->escorted_from)
			hold(*space, WORK_REBUILD);
		process->escorted_from = 0;
		process->never_started = false;
	}
}
