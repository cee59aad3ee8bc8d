/* What the x86-64 steps of a trampoline share. runtime/x86_64/frame.h has the conventions. */
#pragma once

#include <assert.h>

#include "arch/x86_64/machine.h"
#include "jit/builder.h"
#include "runtime/x86_64/frame.h"

static const enum reg saved_regs[] = {RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11};

static_assert(ARRAY_SIZE(saved_regs) == SAVED_REGISTERS, "the frame has a place for each");

static inline struct operand_x86 in_frame(size_t offset)
{
	return at(RSP, (int32_t)offset);
}
