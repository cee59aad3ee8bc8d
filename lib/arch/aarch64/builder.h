/* What the aarch64 steps of a capture share. frame.h has the conventions. */
#pragma once

#include "arch/aarch64/frame.h"
#include "arch/aarch64/machine.h"
#include "arch/builder.h"

#define RECORD X9
#define RING X10
#define BACK X11
#define FEATURES X12
#define REGION X13

extern const uint8_t resident_read_clock[], resident_vectors_framed[], resident_vectors_saved[],
	resident_first_faults_saved[], resident_vectors_end[];

/* As emit_routine(), for one that may make a system call. */
void emit_slow_routine(struct builder *b, const uint8_t *routine);
