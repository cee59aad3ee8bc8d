/*
 * What one hit has captured, as 64-bit words:
 *
 *	faults    only if some capture may fail: a bit for each capture, which is set if it has
 *	captures  in order: a number is one word; a text is a word that counts its bytes, and then
 *	          those bytes, padded; a failure is two words, its detail and its enum fault
 *	stack     only if the plan has one: the registers, the words from the stack pointer up,
 *	          and a word that counts their bytes; or only the word STACK_SPARED
 *
 * A text is captured up to one unit past the string size, which tells a reader that it was cut.
 */
#pragma once

#include "ir/interpreter.h"
#include "ir/plan.h"

/* The hit ends a span that is too short for its stack to be wanted. */
#define STACK_SPARED UINT64_C(1)

static inline size_t payload_fault_words(const struct site_program *program)
{
	return program->counts.may_fail ? (program->counts.captures + 63) / 64 : 0;
}

/* The bytes of a payload without failures, the bytes of its texts, or a stack. */
static inline size_t payload_least_size(const struct site_program *program)
{
	return sizeof(uint64_t) * (payload_fault_words(program) + program->counts.captures);
}

/* The size includes the slack that a writer may overrun while it copies data by the word. */
size_t payload_max_size(const struct plan *plan, size_t string_size);

#define NOT_PLAIN UINT32_MAX

/*
 * The size of a payload that is its fields' values, after a word of no faults or none; or
 * NOT_PLAIN.
 */
uint32_t payload_plain_size(const struct plan *plan);

/* Writes a payload as a trampoline would, and returns its size. `out` has room for the largest. */
size_t payload_capture(const struct plan *plan, size_t string_size,
		       const struct capture_source *source, uint64_t *out);

/* The same in two steps. The second appends the stack or spares it, and returns the new size. */
size_t payload_capture_values(const struct site_program *program, size_t string_size,
			      const struct capture_source *source, uint64_t *out);
size_t payload_add_stack(const struct stack_plan *plan, const struct capture_source *source,
			 bool is_spared, uint64_t *payload, size_t size);

struct stack_copy {
	const uint64_t *registers; /* NULL if the copy was spared */
	const uint8_t *bytes;
	size_t size;
};

/* Finds the stack at the end of a payload, and takes it off *size. False if it does not fit. */
bool payload_take_stack(const struct stack_plan *plan, const uint64_t *payload, size_t *size,
			struct stack_copy *out);

/*
 * Reads the captures of a payload that has no stack, and that the target may be changing. The texts
 * are copied to `texts`, which has room for `size` bytes. False if it is not of this program.
 */
bool payload_read(const struct site_program *program, size_t string_size, const uint64_t *payload,
		  size_t size, char *texts, struct ir_value *out);
