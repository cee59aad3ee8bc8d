/* What the aarch64 steps of a trampoline share. runtime/aarch64/frame.h has the conventions. */
#pragma once

#include "arch/aarch64/machine.h"
#include "jit/builder.h"
#include "runtime/aarch64/frame.h"

#define RECORD X9
#define RING X10
#define BACK X11
#define FEATURES X12
#define LINK X13

/* This holds the status of the exclusive store that counts a loss. */
#define FAILED X3

/* These are labels in entry.S. */
extern const uint32_t runtime_at_anchored, runtime_at_system_call, runtime_at_vectors_framed,
	runtime_at_vectors_saved, runtime_at_first_faults_saved, runtime_at_vectors_end;
