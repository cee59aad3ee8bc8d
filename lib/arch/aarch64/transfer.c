#include "arch/transfer.h"

#include "arch/aarch64/builder.h"

bool transfer_enter(struct registers *registers, uint64_t resident, const struct memory *memory,
		    struct transfer_frame *out)
{
	uint64_t *words = registers->words, done = words[X0];

	if (!scratch_is_dead(memory, words[DWARF_PC], X17))
		return false;
	out->words[TRANSFER_DONE / 8] = done;
	out->words[TRANSFER_BUFFER / 8] = words[X1];
	out->words[TRANSFER_LENGTH / 8] = words[X2];
	out->words[TRANSFER_RETURN / 8] = words[DWARF_PC];
	out->words[TRANSFER_FD / 8] = words[X0] = words[WORD_FIRST_ARGUMENT];
	out->address = words[DWARF_SP] -= TRANSFER_SIZE;
	words[X1] += done;
	words[X2] -= done;
	words[WORD_CALL] = UINT64_MAX;
	registers_set_pc(registers, resident + offset_of_routine(resident_transfer));
	return true;
}

bool transfer_leave(struct registers *registers, uint64_t resident_offset,
		    const struct memory *memory)
{
	uint64_t *words = registers->words;
	struct transfer_frame frame;

	if (resident_offset == offset_of_routine(resident_transfer_last)) {
		registers_set_pc(registers, words[X17]);
		return true;
	}
	if (!memory->read(memory->context, words[DWARF_SP], frame.words, sizeof(frame.words)))
		return false;

	int64_t result = (int64_t)words[X0];
	bool is_before = resident_offset < offset_of_routine(resident_transfer_returned);
	/* After an error or the end of the stream, nothing must look like a call to go on with. */
	bool may_go_on =
		is_before || (resident_offset == offset_of_routine(resident_transfer_returned) &&
			      (result > 0 || result == -EINTR));

	if (resident_offset < offset_of_routine(resident_transfer_summed))
		words[X0] =
			frame.words[TRANSFER_DONE / 8] + (is_before || result < 0 ? 0 : words[X0]);
	words[X1] = frame.words[TRANSFER_BUFFER / 8];
	words[X2] = frame.words[TRANSFER_LENGTH / 8];
	words[WORD_FIRST_ARGUMENT] = frame.words[TRANSFER_FD / 8];
	words[WORD_CALL] = may_go_on ? words[X8] : UINT64_MAX;
	words[DWARF_SP] += TRANSFER_SIZE;
	registers_set_pc(registers, frame.words[TRANSFER_RETURN / 8]);
	return true;
}
