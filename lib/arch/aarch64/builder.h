/* What the aarch64 steps of a capture share. frame.h has the conventions. */
#pragma once

#include "arch/aarch64/frame.h"
#include "arch/aarch64/machine.h"
#include "arch/builder.h"

#define RECORD X9
#define RING X10
#define BACK X11
#define FEATURES X12
#define LINK X13

extern const uint8_t resident_read_clock[], resident_vectors_framed[], resident_vectors_saved[],
	resident_first_faults_saved[], resident_vectors_end[];
