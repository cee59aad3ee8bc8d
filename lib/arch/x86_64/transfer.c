#include "arch/transfer.h"

#include "arch/x86_64/builder.h"

static const size_t argument_words[] = {WORD_OF(rdi), WORD_OF(rsi), WORD_OF(rdx), WORD_OF(r10)};

/* A system call has just overwritten %rcx. */
bool transfer_can_return(const struct registers *registers, const struct memory *memory)
{
	(void)registers;
	(void)memory;
	return true;
}

bool transfer_needs_landing(void)
{
	return false;
}

void transfer_enter(struct registers *registers, uint64_t resident,
		    const uint64_t arguments[TRANSFER_ARGUMENT_COUNT])
{
	uint64_t *words = registers->words;

	for (size_t i = 0; i < TRANSFER_ARGUMENT_COUNT; i++)
		words[argument_words[i]] = arguments[i];
	words[WORD_OF(rsp)] -= TRANSFER_SIZE;
	words[WORD_OF(rax)] = words[WORD_OF(orig_rax)];
	words[WORD_OF(orig_rax)] = UINT64_MAX;
	words[WORD_OF(rip)] = resident + offset_of_routine(resident_transfer);
}

bool transfer_leave(struct registers *registers, uint64_t resident_offset,
		    const struct memory *memory)
{
	uint64_t *words = registers->words;
	struct transfer_frame frame;

	if (resident_offset >= offset_of_routine(resident_transfer_unframed)) {
		words[WORD_OF(rip)] = words[WORD_OF(rcx)];
		return true;
	}
	if (!memory->read(memory->context, words[WORD_OF(rsp)], &frame, sizeof(frame)))
		return false;

	bool may_go_on = transfer_progress(frame, resident_offset, (int64_t)words[WORD_OF(rax)],
					   registers_will_restart(registers), &words[WORD_OF(rax)]);

	for (size_t i = 0; i < TRANSFER_ARGUMENT_COUNT; i++)
		words[argument_words[i]] = frame.arguments[i];
	words[WORD_OF(rip)] = words[WORD_OF(rcx)] = frame.return_pc;
	words[WORD_OF(orig_rax)] = may_go_on ? (uint64_t)frame.number : UINT64_MAX;
	words[WORD_OF(rsp)] += TRANSFER_SIZE;
	return true;
}
