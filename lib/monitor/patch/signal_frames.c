#include "monitor/patch/signal_frames.h"

/* A handler that is deeper than this below its signal frame is not seen. */
#define MOST_STACK ((size_t)1 << 20)
#define MOST_STACKS 4

/* Returns the stack pointer of an interrupted context that lies on another stack, or 0. */
static uint64_t each_above(struct address_space *space, uint64_t sp,
			   void (*visit)(void *context, const struct found_frame *frame),
			   void *context)
{
	struct bytes *copy = &space->monitor->scratch;
	const struct mapping *stack = maps_find(&space->proc.maps, sp);
	uint64_t start = align_down(sp, sizeof(uint64_t)), other = 0;
	size_t size = stack ? MIN(stack->end - start, MOST_STACK) : 0;
	struct signal_frame frame;

	copy->count = 0;
	if (!size || !vec_reserve(copy, size) ||
	    !address_space_read(space, start, copy->items, size))
		return 0;
	for (size_t index = 0; signal_frame_next((const uint64_t *)copy->items,
						 size / sizeof(uint64_t), start, &index, &frame);) {
		visit(context, &(struct found_frame){frame.pc, frame.sp,
						     start + frame.pc_index * sizeof(uint64_t)});
		if (frame.sp - start >= size && !other)
			other = frame.sp;
	}
	return other;
}

void signal_frames_each(struct thread *thread,
			void (*visit)(void *context, const struct found_frame *frame),
			void *context)
{
	uint64_t sp = thread_registers(thread) ? registers_sp(&thread->registers) : 0;

	for (size_t i = 0; sp && i < MOST_STACKS; i++)
		sp = each_above(thread->space, sp, visit, context);
}
