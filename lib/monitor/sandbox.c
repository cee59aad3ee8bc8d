#include "monitor/sandbox.h"

void sandbox_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit)
{
	(void)thread;
	(void)call;
	(void)is_exit;
}

void sandbox_forget(struct thread *thread)
{
	free(take_pointer(thread->sandbox));
}
