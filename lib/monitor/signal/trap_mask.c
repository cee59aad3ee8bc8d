#include "monitor/signal/trap_mask.h"

#define BOTH (MASK_TRAP | MASK_STAND_IN)

/* A new thread has its parent's mask, which that one has set just before. */
static uint64_t hidden_bits(const struct thread *thread)
{
	return thread->mask_notes.hidden_bits ? thread->mask_notes.hidden_bits
					      : thread->process->hidden_bits;
}

/* A handler that blocks few signals may have been interrupted, and then shows by its own. */
static bool is_in_hidden_handler(const struct thread *thread, uint64_t mask)
{
	uint64_t running = handler_mask_stand_in(mask) ? mask : 0;

	if (thread->mask_notes.last_signal)
		running |= signal_bit(thread->mask_notes.last_signal);
	return thread->process->hides_handler_masks && running & thread->process->hidden_handlers;
}

/* A mask that is not of our making is that of a signal handler, or one that it has put back. */
static uint64_t own_mask(const struct thread *thread, uint64_t mask)
{
	const struct mask_notes *notes = &thread->mask_notes;
	uint64_t stand_in = handler_mask_stand_in(mask);

	if ((mask & BOTH) != MASK_STAND_IN)
		return mask;
	if (mask == notes->hidden_mask && notes->hidden_bits)
		return (mask & ~BOTH) | notes->hidden_bits;
	if (is_in_hidden_handler(thread, mask))
		return (mask ^ stand_in) | MASK_TRAP;
	if (!hidden_bits(thread) || notes->is_plain)
		return mask;
	/* What a mask with nearly all signals has hidden says nothing of one with few. */
	if (stand_in && !handler_mask_stand_in(notes->hidden_mask))
		return (mask ^ stand_in) | MASK_TRAP;
	return (mask ^ stand_in) | hidden_bits(thread);
}

bool trap_mask_get(const struct thread *thread, uint64_t *mask)
{
	if (!thread_get_mask(thread, mask))
		return false;
	*mask = own_mask(thread, *mask);
	return true;
}

/* A child that is not followed is about to hand its mask to a program that we will not see. */
void trap_mask_set(struct thread *thread, uint64_t mask)
{
	thread->mask_notes.is_plain = !(mask & BOTH);
	if (thread->space->rescue.is_active && mask & BOTH) {
		thread->mask_notes.hidden_bits = thread->process->hidden_bits = mask & BOTH;
		if (!thread->process->muted)
			mask = (mask & ~BOTH) | MASK_STAND_IN;
		thread->mask_notes.hidden_mask = mask & ~MASK_UNBLOCKABLE;
	}
	thread_set_mask(thread, mask);
}

void trap_mask_hide(struct thread *thread)
{
	uint64_t mask;

	if (!thread->space->rescue.is_active || !trap_mask_get(thread, &mask))
		return;
	thread->mask_notes.is_plain = true;
	if (mask & BOTH)
		trap_mask_set(thread, mask);
}

bool trap_mask_reveal(struct thread *thread)
{
	uint64_t mask;

	if ((!hidden_bits(thread) && !thread->process->hides_handler_masks) ||
	    !thread_get_mask(thread, &mask) || own_mask(thread, mask) == mask)
		return false;
	thread_set_mask(thread, own_mask(thread, mask));
	return true;
}

void trap_mask_reveal_all(struct address_space *space)
{
	vec_each(thread, &space->threads)
		trap_mask_reveal(*thread);
	vec_each(thread, &space->threads)
		(*thread)->mask_notes.hidden_bits = (*thread)->process->hidden_bits = 0;
}

void trap_mask_recover(struct thread *thread)
{
	uint64_t mask;

	if (thread_get_mask(thread, &mask) && mask_without_stand_in(mask) != mask)
		thread_set_mask(thread, mask_without_stand_in(mask));
}

void trap_mask_inherit(const struct thread *parent, struct thread *child)
{
	child->mask_notes = parent->mask_notes;
	child->mask_notes.hidden_bits = child->process->hidden_bits = hidden_bits(parent);
}
