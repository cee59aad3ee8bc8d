/* The routine that copies the top of the thread's stack, for the reader to unwind. */
#include "runtime/routines/pages.h"

/* The kernel keeps twice this much free for the first thread's stack to grow into. */
#define FIRST_STACK_REACH (64 << 20)

/*
 * Returns how many of `size` bytes from the stack pointer are readable. Stacks of coroutines come
 * and go, so the answer is only kept for pages that reach up to the thread pointer.
 */
INLINED uint64_t readable_size(struct ring *ring, uint64_t sp, uint64_t size,
			       uint64_t to_thread_pointer)
{
	uint64_t seen = ring->stack_seen;

	if (to_thread_pointer <= seen)
		return size;
	for (uint64_t offset = -sp % SMALLEST_PAGE; offset < size; offset += SMALLEST_PAGE)
		if (try_word(sp + offset) != -EINVAL)
			return offset;
	if (to_thread_pointer - size <= seen)
		ring->stack_seen = to_thread_pointer;
	return size;
}

/*
 * Replaces the record's last word, the stack pointer, by at most `held` bytes of the stack and then
 * their count. The first thread's stack ends at `argument`. C libraries put the thread pointer,
 * which is in `last`, above the stacks of other threads. Any other stack can end anywhere, so the
 * kernel is asked about it.
 */
ROUTINE(copy_stack)
{
	uint64_t sp = *--call->record;
	uint64_t to_thread_pointer = call->last - sp, to_start = call->argument - sp;
	uint64_t size = lesser(call->held, lesser(to_thread_pointer, to_start));

	if (to_start >= FIRST_STACK_REACH)
		size = readable_size(reserved_ring(), sp, size, to_thread_pointer);

	uint64_t words = size / sizeof(uint64_t);

	copy_words(call->record, pointer_to(sp), words);
	call->record[words] = words * sizeof(uint64_t);
	call->record += words + 1;
	return true;
}
