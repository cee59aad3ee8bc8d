/*
 * The values of a site's program, as steps of a trampoline.
 *
 * A value ends up as the last value. An operand that has to wait for another is held, or if that
 * other needs the held value too, it waits in a *slot* of the frame. Where a value fails, the code
 * goes to the builder's label for that fault, with the detail as the last value.
 */
#pragma once

#include "jit/builder.h"

/* Whether a trampoline has a way to each value that the program may take at a hit. */
bool values_can_be_emitted(const struct site_program *program);

/* The most slots and bytes of code that those values take. */
size_t values_slots(const struct site_program *program);
size_t values_code_size(const struct site_program *program);

/* The slots below `depth` are in use. The program is the builder's. */
void emit_value(struct builder *b, ir_ref ref, size_t depth);

/* Goes to the label if the value is not 0, or with `if_true` false if it is. */
void emit_branch(struct builder *b, ir_ref ref, size_t depth, bool if_true, jump_label label);

/* Makes the thread pointer the last value, or 0 where trampolines cannot read it. */
void emit_thread_pointer_or_zero(struct builder *b);

/* Appends a text to the record. */
void emit_text(struct builder *b, ir_ref ref);

/*
 * Emits what the last value's loads do out of line, where no code runs into it. It comes before
 * that value's failures are placed.
 */
void emit_page_checks(struct builder *b);
