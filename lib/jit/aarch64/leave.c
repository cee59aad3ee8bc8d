#include "jit/leave.h"

#include <assert.h>

#include "jit/aarch64/builder.h"

/* These are the registers that entry.S saves for a routine, from the lowest address up. */
static const unsigned int routine_saves[] = {14, 15, X16, X17, 19, FP};

static bool is_compiled(uint64_t runtime_offset)
{
	return runtime_offset >= runtime_at_compiled && runtime_offset < runtime_at_constants;
}

/* Gives the thread back the scalable registers that wait on its stack during a system call. */
static void leave_system_call(pid_t tid, struct registers *registers, uint64_t runtime_offset,
			      const struct memory *memory)
{
	uint64_t sp = registers->words[X6];

	if (runtime_offset < runtime_at_vectors_framed ||
	    runtime_offset >= runtime_at_vectors_end ||
	    !(registers->words[FEATURES] & 1U << HAS_SCALABLE_VECTORS))
		return;
	if (runtime_offset >= runtime_at_vectors_saved)
		vectors_load_frame(tid, memory, registers_sp(registers), sp,
				   runtime_offset >= runtime_at_first_faults_saved);
	registers_set_sp(registers, sp);
}

static_assert(FRAME_SIZE + ROUTINE_SAVES_SIZE + ROUTINE_STACK < 512, "docs/limits.md says so");

uint64_t runtime_leave(pid_t tid, struct registers *registers, uint64_t runtime_offset,
		       const struct memory *memory)
{
	uint64_t *words = registers->words, saved[ARRAY_SIZE(routine_saves)];
	uint64_t frame = words[X9];

	static_assert(sizeof(saved) == ROUTINE_SAVES_SIZE, "entry.S saves the same");
	if (runtime_offset >= runtime_at_system_call && runtime_offset <= runtime_at_vectors_end) {
		leave_system_call(tid, registers, runtime_offset, memory);
		/* x7 leads back to a routine, or from the doorbell to the trampoline. */
		runtime_offset += words[X7] - registers_pc(registers);
	}

	bool is_anchored = is_compiled(runtime_offset) || (runtime_offset >= runtime_at_anchored &&
							   runtime_offset < runtime_at_returned);

	if (is_anchored && runtime_offset >= runtime_at_entered) {
		if (!memory->read(memory->context, frame - sizeof(saved), saved, sizeof(saved)))
			return 0;
		for (size_t i = 0; i < ARRAY_SIZE(saved); i++)
			words[routine_saves[i]] = saved[i];
	}
	if (is_anchored)
		registers_set_sp(registers, frame);
	return words[BACK] - WORD_SIZE;
}

static bool is_recorded(const uint32_t *marks, uint64_t offset, const struct registers *registers)
{
	if (marks[MARK_DROPPED] && offset >= marks[MARK_DROPPED])
		return registers->words[FAILED] == 0;
	return offset >= marks[MARK_COMMITTED] && offset <= marks[MARK_RESTORED];
}

bool trampoline_leave(const struct trampoline_map *map, uint64_t offset,
		      struct registers *registers, const struct memory *memory,
		      struct trampoline_exit *out)
{
	const uint32_t *marks = map->marks;
	uint64_t frame[FRAME_SIGNAL_MASK / 8 + 1] = {0};
	uint64_t *flags = &registers->words[DWARF_FLAGS];

	*out = (struct trampoline_exit){.hit_recorded = is_recorded(marks, offset, registers)};
	if (offset < marks[MARK_FRAME] || offset == marks[MARK_RESTORED])
		return true;
	if (offset >= marks[MARK_SAVED]) {
		size_t size = offset < marks[MARK_FLAGS] ? FRAME_FLAGS : sizeof(frame);

		if (!memory->read(memory->context, registers_sp(registers), frame, size))
			return false;
		memcpy(registers->words, frame, SAVED_REGISTERS * sizeof(*frame));
	}
	if (offset >= marks[MARK_FLAGS]) {
		*flags = (*flags & ~FLAGS_NZCV) | (frame[FRAME_FLAGS / 8] & FLAGS_NZCV);
		out->signal_mask = frame[FRAME_SIGNAL_MASK / 8];
	}
	registers_set_sp(registers, registers_sp(registers) + map->frame_size);
	registers->words[WORD_CALL] = UINT64_MAX;
	return true;
}
