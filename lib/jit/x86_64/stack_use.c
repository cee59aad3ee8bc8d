#include "jit/stack_use.h"

#include "jit/x86_64/builder.h"

/* A routine's frame lies below the trampoline's, what the way in saves, and a return address. */
size_t trampoline_most_stack(bool tight_frame)
{
	size_t frames =
		tight_frame ? TIGHT_FRAME_SIZE + runtime_hit_stack : FRAME_SIZE + ROUTINE_STACK;

	return frames + ROUTINE_SAVES_SIZE + sizeof(uint64_t);
}
