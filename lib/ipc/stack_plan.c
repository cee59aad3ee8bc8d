#include "ipc/stack_plan.h"

#include "arch/unwind.h"

/* A default copy leaves room in a small ring for a few hits. */
#define RING_SHARE 4

void stack_plan_add(const struct settings *settings, size_t usual_size, struct site_spec *site)
{
	size_t size = settings->stack_size ? settings->stack_size
					   : MIN(usual_size, settings->ring_size / RING_SHARE);
	/* The return of a function that was reached by a tail call is its caller's too. */
	bool ends_calls = site->flow.role == ROLE_RETURN || site->flow.role == ROLE_DEPARTURE ||
			  site->flow.role == ROLE_RETURNED;

	if (settings->stacks && (ends_calls || !flow_is_auxiliary(&site->flow)))
		site->plan.stack = (struct stack_plan){(uint32_t)align_down(size, sizeof(uint64_t)),
						       unwind_machine.register_count,
						       unwind_machine.stack_pointer};
}
