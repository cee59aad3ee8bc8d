#include "monitor/give_way.h"

void give_way_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit)
{
	(void)thread;
	(void)call;
	(void)is_exit;
}
