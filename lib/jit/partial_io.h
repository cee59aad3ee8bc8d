/*
 * A stop can cut a blocking read or write short, which a program need not expect without a signal.
 * So the monitor sends the thread into a routine in the runtime's entry.S, which makes the call
 * again for the rest, and returns the sum to the program. It needs nobody's help, so it also serves
 * after a detach.
 *
 * The rest of a vector takes two calls: one for the piece that was cut, and one for those after it.
 * That way the program's array is neither changed nor copied.
 */
#pragma once

#include "arch/cpu.h"
#include "runtime/partial_io_frame.h"

/* Whether the routine can spare a register for its way back to the thread's pc. */
bool partial_io_can_return(const struct registers *registers, const struct memory *memory);

/*
 * Whether the processor may insist on a landing where an indirect jump ends. There is none after a
 * system call, so the way back is then a direct jump in the arena, or else a return.
 */
bool partial_io_needs_landing(void);

/*
 * Sends a thread that is leaving a system call into the routine, whose first call takes
 * `arguments`.
 */
void partial_io_enter(struct registers *registers, uint64_t runtime,
		      const uint64_t arguments[PARTIAL_IO_ARGUMENT_COUNT]);

/* Whether this offset in the runtime lies in the routine. */
bool partial_io_is_at(uint64_t runtime_offset);

/* Takes the thread out, as if the program's own call had returned with all that is done by now. */
bool partial_io_leave(struct registers *registers, uint64_t runtime_offset,
		      const struct memory *memory);

/*
 * For partial_io_leave(): puts what is done by now in *done, and returns whether more could be.
 * `result` is in the register of results.
 */
bool partial_io_progress(struct partial_io_frame frame, uint64_t runtime_offset, int64_t result,
			 bool will_restart, uint64_t *done);
