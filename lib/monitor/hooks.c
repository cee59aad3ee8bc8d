#include "monitor/hooks.h"

#include "monitor/call_hooks.h"
#include "monitor/loader.h"

void hooks_on_hit(struct thread *thread, const struct spot *spot)
{
	if (spot->is_hook)
		loader_on_hook(thread);
	if (spot->call_site)
		call_hooks_on_hit(thread, spot);
}
