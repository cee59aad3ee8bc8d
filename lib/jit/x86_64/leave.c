#include "jit/leave.h"

#include "jit/x86_64/builder.h"

/* These are ROUTINE_SAVES, from the lowest address up. */
static const enum reg routine_saves[] = {RBP, R10, R9, R15, R14, R13, R12, RBX};

static_assert(FRAME_SIZE + ROUTINE_SAVES_SIZE + ROUTINE_STACK < 512, "docs/limits.md says so");

uint64_t runtime_leave(pid_t tid, struct registers *registers, uint64_t runtime_offset,
		       const struct memory *memory)
{
	uint64_t *words = registers->words, saved[ARRAY_SIZE(routine_saves)];

	(void)tid;
	static_assert(sizeof(saved) == ROUTINE_SAVES_SIZE, "entry.S saves the same");
	if (runtime_offset >= runtime_at_compiled ||
	    (runtime_offset >= runtime_at_entered && runtime_offset < runtime_at_returned)) {
		uint64_t frame = words[WORD_OF(rbp)] + ANCHOR_DEPTH;

		if (!memory->read(memory->context, frame - sizeof(saved), saved, sizeof(saved)))
			return 0;
		for (size_t i = 0; i < ARRAY_SIZE(saved); i++)
			words[word_of_reg(routine_saves[i])] = saved[i];
		registers_set_sp(registers, frame);
	}
	return words[WORD_OF(r9)] - 1;
}

bool trampoline_leave(const struct trampoline_map *map, uint64_t offset,
		      struct registers *registers, const struct memory *memory,
		      struct trampoline_exit *out)
{
	const uint32_t *marks = map->marks;
	uint64_t frame[FRAME_SIGNAL_MASK / 8 + 1] = {0};
	uint64_t *flags = &registers->words[WORD_OF(eflags)];

	*out = (struct trampoline_exit){
		.hit_recorded =
			(offset >= marks[MARK_COMMITTED] && offset <= marks[MARK_RESTORED]) ||
			(offset && offset == marks[MARK_DROPPED]),
	};
	if (offset < marks[MARK_FRAME] || offset == marks[MARK_RESTORED])
		return true;
	if (offset >= marks[MARK_SAVED]) {
		size_t size = offset < marks[MARK_FLAGS] ? FRAME_FLAGS : sizeof(frame);

		if (!memory->read(memory->context, registers_sp(registers), frame, size))
			return false;
		for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++)
			registers->words[word_of_reg(saved_regs[i])] = frame[FRAME_SAVED / 8 + i];
	}
	if (offset >= marks[MARK_FLAGS]) {
		uint64_t ax = frame[FRAME_FLAGS / 8];

		*flags &= ~(uint64_t)(FLAGS_IN_AH | FLAG_OVERFLOW);
		*flags |= (ax >> 8 & FLAGS_IN_AH) | (ax & 1 ? FLAG_OVERFLOW : 0);
		out->signal_mask = frame[FRAME_SIGNAL_MASK / 8];
	}
	registers_set_sp(registers, registers_sp(registers) + map->frame_size);
	/* A wait for room is abandoned, not restarted. */
	registers->words[WORD_OF(orig_rax)] = UINT64_MAX;
	return true;
}
