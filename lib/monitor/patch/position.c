#include "monitor/patch/position.h"

#include "jit/partial_io.h"
#include "monitor/patch/signal_frames.h"
#include "monitor/ring/holds.h"

static bool in_runtime(const struct address_space *space, uint64_t pc, uint64_t *offset)
{
	const struct chunk *chunk = arena_chunk(&space->arena, pc);
	size_t size;

	runtime_code(&size);
	*offset = chunk ? pc - chunk_runtime(chunk) : size;
	return *offset < size;
}

enum doorbell_state position_doorbell(struct thread *thread)
{
	uint64_t offset;

	if (!thread_registers(thread) ||
	    !in_runtime(thread->space, registers_pc(&thread->registers), &offset))
		return DOORBELL_NONE;
	return runtime_doorbell(&thread->registers, offset);
}

bool position_is_in_trampoline(const struct thread *thread)
{
	uint64_t pc = registers_pc(&thread->registers), offset;

	return in_runtime(thread->space, pc, &offset) ||
	       armed_trampoline(&thread->space->armed, pc);
}

void position_leave_partial_io(struct thread *thread)
{
	struct memory memory = address_space_memory(thread->space);
	uint64_t offset;

	if (thread_registers(thread) &&
	    in_runtime(thread->space, registers_pc(&thread->registers), &offset) &&
	    partial_io_is_at(offset))
		partial_io_leave(thread_edit_registers(thread), offset, &memory);
}

static bool leave_trampoline(struct thread *thread, bool *hit_recorded)
{
	struct address_space *space = thread->space;
	uint64_t pc = registers_pc(&thread->registers), offset;
	bool masked = position_doorbell(thread) != DOORBELL_NONE;
	struct memory memory = address_space_memory(space);
	struct trampoline_exit left;

	if (in_runtime(space, pc, &offset))
		pc = runtime_leave(thread->tid, thread_edit_registers(thread), offset, &memory);

	const struct trampoline *trampoline = armed_trampoline(&space->armed, pc);

	if (!trampoline || !trampoline_leave(&trampoline->map, pc - trampoline->address,
					     thread_edit_registers(thread), &memory, &left))
		return false;
	registers_set_pc(&thread->registers, trampoline->site);
	if (masked)
		thread_set_mask(thread, left.signal_mask);
	holds_on_take_out(thread);
	*hit_recorded = left.hit_recorded;
	return true;
}

static bool relocated_point_at(const struct address_space *space, uint64_t pc,
			       struct relocated_point *out)
{
	struct relocated_block block;

	if (!arena_relocated_at(&space->arena, pc, &block))
		return false;
	for (size_t i = 0; i < block.relocated.point_count; i++) {
		*out = block.relocated.points[i];
		if (block.address + out->offset == pc)
			return true;
	}
	return false;
}

/*
 * Returns the patch whose hop has led to `pc`, or NULL. While the hop's jump is not written, the
 * program may have an instruction of its own there.
 */
static const struct patch *hop_at(const struct address_space *space, uint64_t pc)
{
	uint8_t now[PATCH_MAX];
	size_t index;

	if (!map_get_index(&space->armed.hop_index, pc, &index))
		return NULL;

	const struct patch *patch = &space->armed.patches.items[index];
	const struct poke *jump = patch->pokes;

	return address_space_read(space, pc, now, jump->size) &&
			       memcmp(now, jump->code, jump->size) == 0
		       ? patch
		       : NULL;
}

enum whereabouts unwind_to_original_pc(struct thread *thread, bool *hit_recorded)
{
	struct address_space *space = thread->space;
	struct memory memory = address_space_memory(space);
	struct relocated_point point;

	*hit_recorded = false;
	if (!thread_registers(thread))
		return IN_PROGRAM;
	position_leave_partial_io(thread);

	uint64_t pc = registers_pc(&thread->registers);
	const struct patch *hopped = hop_at(space, pc);

	if (hopped)
		point = (struct relocated_point){.address = hopped->start};
	else if (leave_trampoline(thread, hit_recorded))
		return IN_TRAMPOLINE;
	else if (!relocated_point_at(space, pc, &point))
		return IN_PROGRAM;

	struct registers *registers = thread_edit_registers(thread);

	relocated_leave(&point, registers, &memory);
	/* For a system call that will be restarted, it is the call's own probe that has fired. */
	*hit_recorded = point.hit_recorded || registers_will_restart(registers);
	return IN_RELOCATED;
}

bool position_is_pinned(struct thread *thread)
{
	struct relocated_point point;

	return thread_next_call(thread) >= 0 &&
	       relocated_point_at(thread->space, registers_pc(&thread->registers), &point);
}

static uint64_t relocated_address_of(const struct address_space *space, const struct patch *patch,
				     uint64_t address, bool hit_recorded)
{
	struct relocated_block block;

	if (patch->relocated && address == patch->start && hit_recorded)
		return patch->relocated + patch_sizes()->jump;
	if (!patch->relocated || !arena_relocated_at(&space->arena, patch->relocated, &block))
		return address;
	for (size_t i = 0; i < block.relocated.point_count; i++) {
		const struct relocated_point *point = &block.relocated.points[i];

		if (point->address == address && point->hit_recorded == hit_recorded)
			return block.address + point->offset;
	}
	return address;
}

static const struct patch *patch_in_the_way(const struct address_space *space, uint64_t address,
					    bool hit_recorded)
{
	const struct patch *patch = armed_patch(&space->armed, address);

	if (!patch || (address == patch->start && !patch->is_bypassed))
		return patch && hit_recorded && armed_point(&space->armed, address) ? patch : NULL;
	return patch->is_jump ? patch : NULL;
}

bool position_needs_relocated(struct thread *thread, bool hit_recorded)
{
	return patch_in_the_way(thread->space, registers_pc(&thread->registers), hit_recorded);
}

void position_place(struct thread *thread, bool hit_recorded)
{
	struct address_space *space = thread->space;
	struct memory memory = address_space_memory(space);

	if (!thread_registers(thread))
		return;

	uint64_t pc = registers_pc(&thread->registers);

	if (registers_will_restart(&thread->registers)) {
		const struct patch *call =
			armed_patch(&space->armed, registers_call_address(&thread->registers));

		if (call && hit_recorded)
			registers_set_pc(thread_edit_registers(thread),
					 relocated_address_of(space, call, pc, false));
		return;
	}

	const struct patch *patch = patch_in_the_way(space, pc, hit_recorded);

	if (!patch)
		return;
	if (patch->relocated) {
		registers_set_pc(thread_edit_registers(thread),
				 relocated_address_of(space, patch, pc, hit_recorded));
		return;
	}

	struct instruction first = patch_first_instruction(patch, space->monitor->registry.decoder);

	if (!instruction_emulate(&first, thread_edit_registers(thread), &memory))
		registers_set_pc(&thread->registers,
				 0); /* its stack is gone, so let it fault as the return would */
}

static uint64_t state_of(const struct thread *thread)
{
	return hash_bytes(0, &thread->registers, sizeof(thread->registers)) | 1;
}

void position_unwind_for_change(struct thread *thread)
{
	unwind_to_original_pc(thread, &thread->hit_recorded);
	thread->hit_recorded |= thread->hit_recorded_in == state_of(thread);
	thread->hit_recorded_in = 0;
}

static bool emulate_in_place(struct thread *thread)
{
	struct address_space *space = thread->space;
	struct memory memory = address_space_memory(space);
	struct instruction instruction;

	return address_space_decode(space, registers_pc(&thread->registers), &instruction) &&
	       instruction_can_emulate(&instruction, space->limits.shadow_stack) &&
	       instruction_emulate(&instruction, thread_edit_registers(thread), &memory);
}

void position_place_after_change(struct thread *thread)
{
	bool hit_recorded = thread->hit_recorded;

	thread->hit_recorded = false;
	if (hit_recorded && thread_registers(thread) &&
	    !registers_will_restart(&thread->registers) &&
	    !position_needs_relocated(thread, true)) {
		if (emulate_in_place(thread))
			hit_recorded = false;
		else
			thread->hit_recorded_in = state_of(thread);
	}
	position_place(thread, hit_recorded);
}

static void place_frame(void *context, const struct found_frame *frame)
{
	const struct address_space *space = context;
	uint64_t pc = frame->pc;
	struct relocated_point point = {.address = pc};

	/*
	 * Old relocated code still works, but its way back may now lead into the middle of a jump.
	 */
	if (relocated_point_at(space, pc, &point) && point.pushed)
		return;

	const struct patch *patch = patch_in_the_way(space, point.address, point.hit_recorded);
	uint64_t placed =
		patch ? relocated_address_of(space, patch, point.address, point.hit_recorded)
		      : point.address;

	if (placed != pc && (!patch || patch->relocated))
		address_space_write(space, frame->pc_place, &placed, sizeof(placed));
}

void position_place_frames(struct thread *thread)
{
	if (!patch_sizes()->jump_fits_all)
		signal_frames_each(thread, place_frame, thread->space);
}

struct redirection {
	const struct address_space *space;
	const struct map *moves;
};

static void redirect_frame(void *context, const struct found_frame *frame)
{
	const struct redirection *redirection = context;
	uint64_t pc = (uintptr_t)map_get(redirection->moves, frame->pc);

	if (pc)
		address_space_write(redirection->space, frame->pc_place, &pc, sizeof(pc));
}

void position_redirect(struct thread *thread, const struct map *moves)
{
	if (!thread_registers(thread))
		return;

	uint64_t pc = (uintptr_t)map_get(moves, registers_pc(&thread->registers));

	if (pc) {
		registers_set_pc(thread_edit_registers(thread), pc);
		thread_flush_registers(thread);
	}
	signal_frames_each(thread, redirect_frame, &(struct redirection){thread->space, moves});
}
