#include "jit/partial_io.h"

#include "jit/x86_64/builder.h"

static const size_t argument_words[] = {WORD_OF(rdi), WORD_OF(rsi), WORD_OF(rdx), WORD_OF(r10)};

/* The way back can always use %rcx, which the system call has just overwritten. */
bool partial_io_can_return(const struct registers *registers, const struct memory *memory)
{
	(void)registers;
	(void)memory;
	return true;
}

bool partial_io_needs_landing(void)
{
	return false;
}

void partial_io_enter(struct registers *registers, uint64_t runtime,
		      const uint64_t arguments[PARTIAL_IO_ARGUMENT_COUNT])
{
	uint64_t *words = registers->words;

	for (size_t i = 0; i < PARTIAL_IO_ARGUMENT_COUNT; i++)
		words[argument_words[i]] = arguments[i];
	words[WORD_OF(rsp)] -= PARTIAL_IO_SIZE;
	words[WORD_OF(rax)] = words[WORD_OF(orig_rax)];
	words[WORD_OF(orig_rax)] = UINT64_MAX;
	words[WORD_OF(rip)] = runtime + runtime_at_partial_io;
}

bool partial_io_leave(struct registers *registers, uint64_t runtime_offset,
		      const struct memory *memory)
{
	uint64_t *words = registers->words;
	struct partial_io_frame frame;

	if (runtime_offset >= runtime_at_partial_io_unframed) {
		words[WORD_OF(rip)] = words[WORD_OF(rcx)];
		return true;
	}
	if (!memory->read(memory->context, words[WORD_OF(rsp)], &frame, sizeof(frame)))
		return false;

	bool may_go_on =
		partial_io_progress(frame, runtime_offset, (int64_t)words[WORD_OF(rax)],
				    registers_will_restart(registers), &words[WORD_OF(rax)]);

	for (size_t i = 0; i < PARTIAL_IO_ARGUMENT_COUNT; i++)
		words[argument_words[i]] = frame.arguments[i];
	words[WORD_OF(rip)] = words[WORD_OF(rcx)] = frame.return_pc;
	words[WORD_OF(orig_rax)] = may_go_on ? (uint64_t)frame.number : UINT64_MAX;
	words[WORD_OF(rsp)] += PARTIAL_IO_SIZE;
	return true;
}
