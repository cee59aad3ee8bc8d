/*
 * A runtime routine that finishes a read or a write which a stop has cut short. It makes the call
 * again for the rest, and returns the sum to the program. It needs nobody's help, so it also serves
 * after a detach.
 *
 * The rest of a vector takes two calls: one for the piece that was cut, and one for those after it.
 * That way the program's array is neither changed nor copied.
 */
#pragma once

/* Offsets in struct partial_io_frame, for the routine. */
#define PARTIAL_IO_DONE 0
#define PARTIAL_IO_FIRST 8
#define PARTIAL_IO_SECOND 16
#define PARTIAL_IO_WHOLE_FIRST 24
#define PARTIAL_IO_SECOND_ARGUMENTS 32
#define PARTIAL_IO_ARGUMENTS 48
#define PARTIAL_IO_NUMBER 80
#define PARTIAL_IO_WAY_BACK 88
#define PARTIAL_IO_SIZE (240 + 128) /* with the red zone */

#ifndef __ASSEMBLER__

#include <sys/socket.h>

#include "arch/cpu.h"

/* Calls differ from the program's own in these first arguments only. */
#define PARTIAL_IO_ARGUMENT_COUNT 4

/* In `whole_first`: no result is this, so no second call follows. */
#define PARTIAL_IO_ONE_CALL INT64_MIN

/* In `way_back`: the routine has to go there by a return. */
#define PARTIAL_IO_BY_RETURN 1

/* To be put on the thread's stack, PARTIAL_IO_SIZE bytes below its stack pointer. */
struct partial_io_frame {
	int64_t done;		      /* by the program's own call */
	int64_t first, second;	      /* the results of ours; 0 until then */
	int64_t whole_first;	      /* the result of the first that the second follows */
	uint64_t second_arguments[2]; /* after the descriptor */
	uint64_t arguments[PARTIAL_IO_ARGUMENT_COUNT]; /* the program's own */
	int64_t number;
	uint64_t way_back; /* `return_pc`, or a jump to it */
	uint64_t return_pc;

	/* For the arguments to point to. */
	struct iovec cut_piece;
	struct msghdr messages[2];
};

/* Whether the routine can spare a register for its way back to the thread's pc. */
bool partial_io_can_return(const struct registers *registers, const struct memory *memory);

/*
 * Whether the processor may insist on a landing where an indirect jump ends. There is none after a
 * system call, so the way back is then a direct jump in the arena, or else a return.
 */
bool partial_io_needs_landing(void);

/* Sends a thread that is leaving a call into the routine, with these for its first call. */
void partial_io_enter(struct registers *registers, uint64_t runtime,
		      const uint64_t arguments[PARTIAL_IO_ARGUMENT_COUNT]);

bool partial_io_is_at(uint64_t runtime_offset);

/* Gives the registers the values of a return, from the program's own call, with what is done. */
bool partial_io_leave(struct registers *registers, uint64_t runtime_offset,
		      const struct memory *memory);

/*
 * For partial_io_leave(): puts what is done by now in *done, and returns whether more could be.
 * `result` is in the register of results.
 */
bool partial_io_progress(struct partial_io_frame frame, uint64_t runtime_offset, int64_t result,
			 bool will_restart, uint64_t *done);

#endif
