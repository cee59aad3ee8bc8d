/* What the files that generate a capture share. frame.h has the conventions. */
#pragma once

#include "arch/capture.h"
#include "arch/x86_64/frame.h"
#include "arch/x86_64/machine.h"
#include "ring/layout.h"

extern const uint8_t resident_start[], resident_end[], resident_find_ring[], resident_make_room[],
	resident_copy_string[], resident_copy_bytes[], resident_copy_stack[],
	resident_doorbell_masked[], resident_doorbell_rung[], resident_doorbell_end[],
	resident_ring_doorbell[];

static const enum reg saved_regs[] = {RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11};

struct builder {
	struct emitter e;
	const struct capture_request *request;
	size_t faults[2 * FETCH_MAX_STEPS + 1]; /* jumps to the current field's failure */
	size_t fault_count;
};

static inline uint64_t offset_of_routine(const uint8_t *routine)
{
	return (uintptr_t)routine - (uintptr_t)resident_start;
}

static inline struct operand_x86 in_frame(size_t offset)
{
	return at(RSP, (int32_t)offset);
}

void emit_routine(struct builder *b, const uint8_t *routine);

/* Leaves the value in %rax, and changes only %rcx besides. A bad address jumps to one of `faults`.
 */
void emit_fetch(struct builder *b, const struct fetch *fetch);

void emit_record(struct builder *b, const struct capture_probe *probe);

/* One for each bit of FRAME_DROPPED. The reader alone applies the filters of later probes. */
#define FILTERED_PROBES 64

/* Marks the probe as dropped if its integers say so. Changes %rax, %rcx and %rdx. */
void emit_filter(struct builder *b, const struct capture_probe *probe, unsigned int number);
