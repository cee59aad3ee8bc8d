/* What the aarch64 steps of a trampoline share. frame.h has the conventions. */
#pragma once

#include "arch/aarch64/machine.h"
#include "jit/builder.h"
#include "runtime/aarch64/frame.h"

#define RECORD X9
#define RING X10
#define BACK X11
#define FEATURES X12
#define LINK X13

extern const uint8_t runtime_read_clock[], runtime_vectors_framed[], runtime_vectors_saved[],
	runtime_first_faults_saved[], runtime_vectors_end[];
