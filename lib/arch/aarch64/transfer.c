#include "arch/transfer.h"

#include "arch/aarch64/builder.h"

bool transfer_can_return(const struct registers *registers, const struct memory *memory)
{
	return scratch_is_dead(memory, registers_pc(registers), X17);
}

bool transfer_needs_landing(void)
{
	return true;
}

void transfer_enter(struct registers *registers, uint64_t resident,
		    const uint64_t arguments[TRANSFER_ARGUMENT_COUNT])
{
	memcpy(registers->words, arguments, TRANSFER_ARGUMENT_COUNT * sizeof(*arguments));
	registers->words[DWARF_SP] -= TRANSFER_SIZE;
	registers->words[WORD_CALL] = UINT64_MAX;
	registers_set_pc(registers, resident + offset_of_routine(resident_transfer));
}

bool transfer_leave(struct registers *registers, uint64_t resident_offset,
		    const struct memory *memory)
{
	uint64_t *words = registers->words, done;
	struct transfer_frame frame;

	if (resident_offset >= offset_of_routine(resident_transfer_unframed)) {
		registers_set_pc(registers, words[X17] & ~(uint64_t)TRANSFER_BY_RETURN);
		return true;
	}
	if (!memory->read(memory->context, words[DWARF_SP], &frame, sizeof(frame)))
		return false;

	bool may_go_on =
		transfer_progress(frame, resident_offset, (int64_t)words[X0], false, &done);

	memcpy(words, frame.arguments, sizeof(frame.arguments));
	words[WORD_FIRST_ARGUMENT] = words[X0];
	words[X0] = done;
	words[WORD_CALL] = may_go_on ? words[X8] : UINT64_MAX;
	words[DWARF_SP] += TRANSFER_SIZE;
	registers_set_pc(registers, frame.return_pc);
	return true;
}
