#include "monitor/signal/go_vfork.h"

#include "jit/leave.h"
#include "monitor/signal/action_calls.h"
#include "proc/status.h"

void go_vfork_on_birth(struct thread *thread)
{
	struct status status;

	if (!thread->vfork_parent || !thread_registers(thread) ||
	    !address_space_is_go_at(thread->space, registers_pc(&thread->registers)) ||
	    status_read(thread->tid, &status, NULL) < 0 ||
	    !(status.blocked & status.caught & signal_bit(DOORBELL_SIGNAL)))
		return;

	struct injection injection = {.space = thread->space, .thread = thread};

	action_set(&injection, DOORBELL_SIGNAL, &(struct signal_action){.handler = HANDLER_DEFAULT},
		   false, NULL);
	injection_end(&injection);
}
