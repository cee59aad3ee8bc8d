/* The routines that tell about the thread. */
#include <linux/prctl.h>

#include "runtime/routines/pages.h"
#include "runtime/routines/slots.h"
#include "runtime/texts.h"

/*
 * Replaces the thread pointer in `last` by the thread's id, or by its process's if `argument` is
 * set. Only its ring has those as the host sees them, so this fails for a thread that has none yet.
 */
ROUTINE(read_id)
{
	const struct slot *slot = find_slot(pointer_to(call->link->header), ~call->last);

	if (!slot || !slot->mask)
		return false;

	const struct ring *ring = pointer_to(slot->ring);

	call->last = (uint32_t)(call->argument ? ring->pid : ring->tid);
	return true;
}

/*
 * Answers the enum kernel_question in `last`. The kernel writes to the frame, at the offset
 * `argument`, and that address is the answer for a name.
 */
ROUTINE(ask_kernel)
{
	uint64_t place = frame_address() + call->argument;
	bool is_name = call->last == ASK_NAME;
	int64_t number = call->last == ASK_UID ? __NR_getuid : is_name ? __NR_prctl : __NR_getcpu;
	int64_t result =
		system_call(number, is_name ? PR_GET_NAME : place, is_name ? place : 0, 0, 0);

	if (result < 0)
		return false;
	if (number == __NR_getcpu)
		call->last = *(const volatile uint32_t *)pointer_to(place);
	else
		call->last = is_name ? place : (uint64_t)result;
	return true;
}

/* Fails until the monitor has looked for errno. */
ROUTINE(knows_errno)
{
	return load_shared(&call->link->errno_slot);
}

/* Replaces the thread pointer in `last` by the value of the C library's errno. */
ROUTINE(read_errno)
{
	if (!page_is_readable(call->link, call->link->errno_slot))
		return false;

	uint64_t distance = *(const uint64_t *)pointer_to(call->link->errno_slot);

	if (!distance || !page_is_readable(call->link, call->last + distance))
		return false;
	call->last = (uint64_t)(int64_t)(*(const int32_t *)pointer_to(call->last + distance));
	return true;
}
