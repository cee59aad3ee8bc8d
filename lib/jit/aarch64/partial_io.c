#include "jit/partial_io.h"

#include "jit/aarch64/builder.h"

bool partial_io_can_return(const struct registers *registers, const struct memory *memory)
{
	return scratch_is_dead(memory, registers_pc(registers), X17);
}

bool partial_io_needs_landing(void)
{
	return true;
}

void partial_io_enter(struct registers *registers, uint64_t runtime,
		      const uint64_t arguments[PARTIAL_IO_ARGUMENT_COUNT])
{
	memcpy(registers->words, arguments, PARTIAL_IO_ARGUMENT_COUNT * sizeof(*arguments));
	registers->words[DWARF_SP] -= PARTIAL_IO_SIZE;
	registers->words[WORD_CALL] = UINT64_MAX;
	registers_set_pc(registers, runtime + runtime_at_partial_io);
}

bool partial_io_leave(struct registers *registers, uint64_t runtime_offset,
		      const struct memory *memory)
{
	uint64_t *words = registers->words, done;
	struct partial_io_frame frame;

	if (runtime_offset >= runtime_at_partial_io_unframed) {
		registers_set_pc(registers, words[X17] & ~(uint64_t)PARTIAL_IO_BY_RETURN);
		return true;
	}
	if (!memory->read(memory->context, words[DWARF_SP], &frame, sizeof(frame)))
		return false;

	bool may_go_on =
		partial_io_progress(frame, runtime_offset, (int64_t)words[X0], false, &done);

	memcpy(words, frame.arguments, sizeof(frame.arguments));
	words[WORD_FIRST_ARGUMENT] = words[X0];
	words[X0] = done;
	words[WORD_CALL] = may_go_on ? words[X8] : UINT64_MAX;
	words[DWARF_SP] += PARTIAL_IO_SIZE;
	registers_set_pc(registers, frame.return_pc);
	return true;
}
