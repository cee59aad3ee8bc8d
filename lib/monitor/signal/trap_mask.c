#include "monitor/signal/trap_mask.h"

#define BOTH (MASK_TRAP | MASK_STAND_IN)

/* A new thread has its parent's mask, which that one has set just before. */
static uint64_t hidden_bits(const struct thread *thread)
{
	return thread->hidden_bits ? thread->hidden_bits : thread->process->hidden_bits;
}

/* A mask that is not of our making may be that of a signal handler. */
static uint64_t own_mask(const struct thread *thread, uint64_t mask)
{
	if ((mask & BOTH) != MASK_STAND_IN)
		return mask;
	if (thread->process->hides_handler_masks && mask != thread->hidden_mask)
		return mask_without_stand_in(mask);
	return hidden_bits(thread) ? (mask & ~BOTH) | hidden_bits(thread) : mask;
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
	if (thread->space->rescue.is_active && mask & BOTH) {
		thread->hidden_bits = thread->process->hidden_bits = mask & BOTH;
		if (!thread->process->muted)
			mask = (mask & ~BOTH) | MASK_STAND_IN;
		thread->hidden_mask = mask & ~MASK_UNBLOCKABLE;
	}
	thread_set_mask(thread, mask);
}

void trap_mask_hide(struct thread *thread)
{
	uint64_t mask;

	if (thread->space->rescue.is_active && trap_mask_get(thread, &mask) && mask & BOTH)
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
		(*thread)->hidden_bits = (*thread)->process->hidden_bits = 0;
}

void trap_mask_recover(struct thread *thread)
{
	uint64_t mask;

	if (thread_get_mask(thread, &mask) && mask_without_stand_in(mask) != mask)
		thread_set_mask(thread, mask_without_stand_in(mask));
}

void trap_mask_inherit(const struct thread *parent, struct thread *child)
{
	child->hidden_bits = child->process->hidden_bits = hidden_bits(parent);
	child->hidden_mask = parent->hidden_mask;
}
