#include "arch/transfer.h"

#include "arch/x86_64/builder.h"

bool transfer_enter(struct registers *registers, uint64_t resident, const struct memory *memory,
		    struct transfer_frame *out)
{
	uint64_t *words = registers->words, done = words[WORD_OF(rax)];

	(void)memory;
	out->words[TRANSFER_DONE / 8] = done;
	out->words[TRANSFER_BUFFER / 8] = words[WORD_OF(rsi)];
	out->words[TRANSFER_LENGTH / 8] = words[WORD_OF(rdx)];
	out->words[TRANSFER_RETURN / 8] = words[WORD_OF(rip)];
	out->words[TRANSFER_NUMBER / 8] = words[WORD_OF(orig_rax)];
	out->address = words[WORD_OF(rsp)] -= TRANSFER_SIZE;
	words[WORD_OF(rsi)] += done;
	words[WORD_OF(rdx)] -= done;
	words[WORD_OF(rax)] = words[WORD_OF(orig_rax)];
	words[WORD_OF(orig_rax)] = UINT64_MAX;
	words[WORD_OF(rip)] = resident + offset_of_routine(resident_transfer);
	return true;
}

bool transfer_leave(struct registers *registers, uint64_t resident_offset,
		    const struct memory *memory)
{
	uint64_t *words = registers->words;
	struct transfer_frame frame;

	if (resident_offset == offset_of_routine(resident_transfer_last)) {
		words[WORD_OF(rip)] = words[WORD_OF(rcx)];
		return true;
	}
	if (!memory->read(memory->context, words[WORD_OF(rsp)], frame.words, sizeof(frame.words)))
		return false;

	uint64_t done = frame.words[TRANSFER_DONE / 8];
	int64_t result = (int64_t)words[WORD_OF(rax)];
	/* After an error or the end of the stream, nothing must look like a call to go on with. */
	bool may_go_on = resident_offset < offset_of_routine(resident_transfer_returned) ||
			 (resident_offset == offset_of_routine(resident_transfer_returned) &&
			  (result > 0 || result == -EINTR || registers_will_restart(registers)));

	if (resident_offset >= offset_of_routine(resident_transfer_summed))
		done = words[WORD_OF(r11)];
	else if (resident_offset >= offset_of_routine(resident_transfer_returned) && result > 0)
		done += (uint64_t)result;
	words[WORD_OF(rax)] = done;
	words[WORD_OF(rsi)] = frame.words[TRANSFER_BUFFER / 8];
	words[WORD_OF(rdx)] = frame.words[TRANSFER_LENGTH / 8];
	words[WORD_OF(rip)] = words[WORD_OF(rcx)] = frame.words[TRANSFER_RETURN / 8];
	words[WORD_OF(orig_rax)] = may_go_on ? frame.words[TRANSFER_NUMBER / 8] : UINT64_MAX;
	words[WORD_OF(rsp)] += TRANSFER_SIZE;
	return true;
}
