#include "monitor/signal/handler_masks.h"

#include "monitor/ptrace/stop_world.h"
#include "monitor/signal/action_calls.h"
#include "proc/status.h"

static void check_signals(struct thread *thread, uint64_t signals)
{
	struct injection injection = {.space = thread->space, .thread = thread};
	bool hides = thread->process->hides_handler_masks;
	struct signal_action action;

	for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
		if (!(signals & signal_bit(signal)) || !thread_registers(thread) ||
		    !action_ask(&injection, signal, &action))
			continue;
		if ((hides ? handler_mask_hide : handler_mask_reveal)(signal, &action))
			action_set(&injection, signal, &action, false, NULL);
		if (handler_mask_reveal(signal, &action))
			thread->process->hidden_handlers |= signal_bit(signal);
	}
	injection_end(&injection);
}

static void follow_through(struct thread *thread)
{
	struct process *process = thread->process;
	uint64_t hidden = process->hidden_handlers; /* SA_RESETHAND may have taken their handlers */
	struct status status;

	if (process->hides_handler_masks != thread->space->rescue.is_active) {
		process->unchecked_handlers = UINT64_MAX;
		process->hidden_handlers = 0;
	}
	process->hides_handler_masks = thread->space->rescue.is_active;
	if (process->unchecked_handlers && thread_status(thread, &status, NULL) == 0)
		check_signals(thread,
			      process->unchecked_handlers & (status.caught | hidden) & ~MASK_TRAP);
	process->unchecked_handlers = 0;
}

void handler_masks_follow(struct address_space *space)
{
	vec_each(thread, &space->threads)
		if (thread_can_be_borrowed(*thread))
			follow_through(*thread);
}

void handler_masks_recover(struct address_space *space)
{
	vec_each(thread, &space->threads)
		(*thread)->process->unchecked_handlers = UINT64_MAX;
	handler_masks_follow(space);
}

void handler_masks_on_call(struct thread *thread, int signal, const struct signal_action *set,
			   uint64_t old_address)
{
	struct signal_action action;

	if (!thread->process->hides_handler_masks)
		return;
	if (old_address &&
	    address_space_read(thread->space, old_address, &action, sizeof(action)) &&
	    handler_mask_reveal(signal, &action))
		address_space_write(thread->space, old_address, &action, sizeof(action));
	if (set)
		thread->process->hidden_handlers &= ~signal_bit(signal);
	if (set && (action = *set, handler_mask_hide(signal, &action))) {
		thread->process->unchecked_handlers |= signal_bit(signal);
		stop_world(thread->space, WORK_HANDLERS);
	}
}

/* Another thread may have set an action just before the fork. */
void handler_masks_inherit(const struct thread *parent, struct thread *child)
{
	child->process->hides_handler_masks = parent->process->hides_handler_masks;
	child->process->hidden_handlers = parent->process->hidden_handlers;
	child->process->unchecked_handlers = parent->process->unchecked_handlers;
	if (child->process->unchecked_handlers)
		stop_world(child->space, WORK_HANDLERS);
}
