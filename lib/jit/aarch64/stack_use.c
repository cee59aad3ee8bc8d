#include "jit/stack_use.h"

#include "jit/aarch64/builder.h"

/* A routine's frame lies below the trampoline's, what the way in saves, and a return address. */
size_t trampoline_most_stack(void)
{
	return FRAME_SIZE + ROUTINE_SAVES_SIZE + sizeof(uint64_t) + ROUTINE_STACK;
}
