#include "jit/syscall_hook.h"

#include "runtime/frame.h"

bool call_note_read(const struct registers *registers, const struct memory *memory, uint64_t seal,
		    uint64_t *ticks)
{
	struct {
		uint64_t sealed, ticks;
	} note;

	if (!memory->read(memory->context, registers_sp(registers) - NOTE_DEPTH, &note,
			  sizeof(note)))
		return false;
	*ticks = note.ticks;
	return note.sealed == note.ticks + seal;
}
