/*
 * A resident routine that finishes a read or a write which a stop has cut short. It makes the call
 * again for the rest, and returns the sum to the program. It needs nobody's help, so it also serves
 * after a detach.
 *
 * The rest of a vector takes two calls: one for the piece that was cut, and one for those after it.
 * That way the program's array is neither changed nor copied.
 */
#pragma once

/* Offsets in struct transfer_frame, for the routine. */
#define TRANSFER_DONE 0
#define TRANSFER_FIRST 8
#define TRANSFER_SECOND 16
#define TRANSFER_WHOLE_FIRST 24
#define TRANSFER_SECOND_ARGUMENTS 32
#define TRANSFER_ARGUMENTS 48
#define TRANSFER_NUMBER 80
#define TRANSFER_WAY_BACK 88
#define TRANSFER_SIZE (240 + 128) /* with the red zone */

#ifndef __ASSEMBLER__

#include <sys/socket.h>

#include "arch/cpu.h"

/* Calls differ from the program's own in these first arguments only. */
#define TRANSFER_ARGUMENT_COUNT 4

/* In `whole_first`: no result is this, so no second call follows. */
#define TRANSFER_ONE_CALL INT64_MIN

/* In `way_back`: the routine has to go there by a return. */
#define TRANSFER_BY_RETURN 1

/* To be put on the thread's stack, TRANSFER_SIZE bytes below its stack pointer. */
struct transfer_frame {
	int64_t done;		      /* by the program's own call */
	int64_t first, second;	      /* the results of ours; 0 until then */
	int64_t whole_first;	      /* the result of the first that the second follows */
	uint64_t second_arguments[2]; /* after the descriptor */
	uint64_t arguments[TRANSFER_ARGUMENT_COUNT]; /* the program's own */
	int64_t number;
	uint64_t way_back; /* `return_pc`, or a jump to it */
	uint64_t return_pc;

	/* For the arguments to point to. */
	struct iovec cut_piece;
	struct msghdr messages[2];
};

/* Whether the routine can spare a register for its way back to the thread's pc. */
bool transfer_can_return(const struct registers *registers, const struct memory *memory);

/*
 * Whether the processor may insist on a landing where an indirect jump ends. There is none after a
 * system call, so the way back is then a direct jump in the arena, or else a return.
 */
bool transfer_needs_landing(void);

/* Sends a thread that is leaving a call into the routine, with these for its first call. */
void transfer_enter(struct registers *registers, uint64_t resident,
		    const uint64_t arguments[TRANSFER_ARGUMENT_COUNT]);

bool transfer_is_at(uint64_t resident_offset);

/* Gives the registers the values of a return, from the program's own call, with what is done. */
bool transfer_leave(struct registers *registers, uint64_t resident_offset,
		    const struct memory *memory);

/*
 * For transfer_leave(): puts what is done by now in *done, and returns whether more could be.
 * `result` is in the register of results.
 */
bool transfer_progress(struct transfer_frame frame, uint64_t resident_offset, int64_t result,
		       bool will_restart, uint64_t *done);

#endif
