/* The note of the time that a hook leaves in its dead frame, below the red zone. */
#include "jit/syscall_hook.h"

#include "jit/x86_64/builder.h"

void emit_seal_time(struct builder *b, uint64_t seal)
{
	emit_constant(&b->e, RAX, seal);
	emit_alu(&b->e, ALU_ADD, RAX, in_frame(FRAME_TICKS));
	emit_store(&b->e, in_frame(FRAME_SCRATCH), RAX);
}

bool call_note_read(const struct registers *registers, const struct memory *memory, uint64_t seal,
		    uint64_t *ticks)
{
	uint64_t frame = registers_sp(registers) - FRAME_SIZE, sealed;

	return memory->read(memory->context, frame + FRAME_TICKS, ticks, sizeof(*ticks)) &&
	       memory->read(memory->context, frame + FRAME_SCRATCH, &sealed, sizeof(sealed)) &&
	       sealed == *ticks + seal;
}
