#include "monitor/ptrace/clone_call.h"

#include <linux/kcmp.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "monitor/process/address_space.h"
#include "proc/status.h"
#include "proc/threads.h"

bool clone_call_flags(const struct thread *thread, const struct registers *registers,
		      uint64_t *flags)
{
	struct system_call call;

	*flags = 0;
	if (!registers)
		return false;
	registers_system_call(registers, &call);
	switch (call.number) {
	case SYS_clone:
		*flags = call.arguments[0];
		return true;
	case SYS_clone3:
		if (!address_space_read(thread->space, call.arguments[0], flags, sizeof(*flags)))
			*flags = (uint64_t)ptrace(PTRACE_PEEKDATA, thread->tid, call.arguments[0],
						  NULL);
		return true;
#ifdef SYS_fork
	case SYS_vfork:
		*flags = CLONE_VM | CLONE_VFORK;
		return true;
	case SYS_fork:
		return true;
#endif
	default:
		return false;
	}
}

bool share_memory(pid_t tid, pid_t other)
{
	return syscall(SYS_kcmp, tid, other, KCMP_VM, 0, 0) == 0;
}

void clone_call_note_unreported(struct thread *thread)
{
	AUTO_VEC struct pids children = {0};
	struct registers registers;
	uint64_t flags;

	if (registers_get(thread->tid, &registers) < 0 ||
	    !clone_call_flags(thread, &registers, &flags) || flags & CLONE_THREAD ||
	    process_children(thread->process->pid, &children, NULL) < 0)
		return;
	vec_each(child, &children)
		if (!vec_push(&thread->unreported,
			      (struct unreported_child){*child, share_memory(thread->tid, *child)}))
			monitor_out_of_memory(thread->monitor);
}
