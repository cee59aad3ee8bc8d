/* The note of the time that a hook leaves in its dead frame, below the red zone. */
#include "jit/syscall_hook.h"

#include "jit/aarch64/builder.h"

void emit_seal_time(struct builder *b, uint64_t seal)
{
	emit_constant(&b->e, X0, seal);
	emit_load(&b->e, X1, SP, FRAME_TICKS);
	emit_alu(&b->e, ALU_ADD, X0, X0, X1, 0);
	emit_store(&b->e, X0, SP, FRAME_SCRATCH);
}

bool call_note_read(const struct registers *registers, const struct memory *memory, uint64_t seal,
		    uint64_t *ticks)
{
	uint64_t frame = registers_sp(registers) - FRAME_SIZE, sealed;

	return memory->read(memory->context, frame + FRAME_TICKS, ticks, sizeof(*ticks)) &&
	       memory->read(memory->context, frame + FRAME_SCRATCH, &sealed, sizeof(sealed)) &&
	       sealed == *ticks + seal;
}
