#include "consume/stack.h"

#include "arch/unwind.h"

bool stack_unwind(struct stack *stack, struct frame_table *table, struct mapping_history *mappings,
		  pid_t pid, uint64_t ticks)
{
	struct history *history = map_get(&mappings->histories, (uint64_t)pid);
	struct unwind_state state = {.stack = stack->copy.bytes, .stack_size = stack->copy.size};
	enum unwind_result result = UNWIND_STEPPED;
	bool is_return = false;

	stack->frames.count = 0;
	if (stack_is_spared(stack))
		return true;
	memcpy(state.registers, stack->copy.registers,
	       unwind_machine.register_count * sizeof(uint64_t));
	state.stack_start = state.registers[unwind_machine.stack_pointer];
	while (result == UNWIND_STEPPED && stack->frames.count < SDTRACE_FRAMES_MAX) {
		uint64_t pc = state.registers[unwind_machine.pc];
		const struct placement *placement =
			history ? history_find(history, ticks, pc - is_return) : NULL;
		const struct stack_frame *frame = frame_table_get(table, placement, pc, is_return);

		if (!frame || mappings->out_of_memory || mappings->images.out_of_memory ||
		    !vec_push(&stack->frames, frame))
			break;
		result = stack->frames.count == 1 && stack->is_frameless
				 ? unwind_step_frameless(frame->place->rule, &state)
				 : unwind_step(frame->place->rule, &state);
		is_return = !frame->place->is_signal;
	}
	return result == UNWIND_OUTERMOST;
}
