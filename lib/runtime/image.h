/*
 * The runtime as the library holds it: an array of machine code that is copied into each chunk of
 * an arena. build_image.cmake makes it from entry.S and routines/, and defines runtime_at_NAME as
 * the offset of each label or routine NAME. routines/routine.h explains how a routine is written.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The room that a chunk has for the image. The build fails if the image is larger. */
#define RUNTIME_MAX_SIZE (16384 - 64)

/* The most of the target's stack that a routine's own frame may take. The build checks that too. */
#define ROUTINE_STACK 160

/* The most that any routine does take, but for those of rescue.c, which only hooks run. */
extern const uint32_t runtime_hit_stack;

extern const uint8_t runtime_image[];

/* The assembly comes first, then the compiled routines, and last their constants. */
extern const uint32_t runtime_at_compiled, runtime_at_constants, runtime_at_end;

/* These are routines in C. */
extern const uint32_t runtime_at_find_ring, runtime_at_check_load, runtime_at_copy_string,
	runtime_at_copy_bytes, runtime_at_copy_stack, runtime_at_read_clock,
	runtime_at_look_up_return, runtime_at_measure_text, runtime_at_measure_wide,
	runtime_at_compare_texts, runtime_at_match_pattern, runtime_at_save_value,
	runtime_at_find_saved, runtime_at_release_saved, runtime_at_find_span_key,
	runtime_at_step_span, runtime_at_read_id, runtime_at_ask_kernel, runtime_at_knows_errno,
	runtime_at_read_errno, runtime_at_on_trap, runtime_at_action_matters,
	runtime_at_mask_matters, runtime_at_withdraw_breakpoints, runtime_at_withdraw_actions,
	runtime_at_withdraw_stand_in;

/* These are labels in entry.S, which says what each means. */
extern const uint32_t runtime_at_enter, runtime_at_entered, runtime_at_returned,
	runtime_at_ring_doorbell, runtime_at_doorbell_masked, runtime_at_doorbell_rung,
	runtime_at_doorbell_end, runtime_at_partial_io, runtime_at_partial_io_first_returned,
	runtime_at_partial_io_second_returned, runtime_at_partial_io_unframed,
	runtime_at_partial_io_end, runtime_at_rescue, runtime_at_trap_entries,
	runtime_at_trap_restorer;

static inline const uint8_t *runtime_code(size_t *size)
{
	*size = runtime_at_end;
	return runtime_image;
}
